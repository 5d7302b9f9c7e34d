"""Reading shell scripts."""

import subprocess

import pytest

from leakaudit.formats.shell import Word, read_argv, read_script


def lines(text, **options):
    return [str(command) for command in read_script(text, **options).commands]


@pytest.mark.parametrize(
    "script",
    [
        "A='x y'; show $A \"$A\" '$A' \\$A pre${A}post",
        'A=(a "b c"); A+=(d); show "${A[@]}" ${A[@]} "${A[*]}" ${A[1]}',
        'E=; show $E "$E" ${E:-a} ${U:-b c} ${E:+c}',
        'A=1; A+=2; B="$A 3"; show "a $A b" "$B" a\\ b $\'c\\td\'',
        'f() { shift; show "$@" $1; }; f a "b c" d',
        "for n in a b; do show $n; done",
        "A=1; B=2; C=x/$A/$B-y; show $A/$B/.git h://x/$A/$B.git ${A}/$B/$A/z $C",
        "A=1; (A=2; show $A); show $A; bash -c 'A=3'; show $A",
        "show a \\\n  b # c",
        'T=$(cat <<EOF\nx y\nEOF\n); show "$T"',
    ],
)
def test_words_are_those_of_bash(script):
    shown = subprocess.run(
        ["bash", "-c", f'show() {{ printf "%s\\0" "$@"; }}\n{script}'],
        capture_output=True,
        text=True,
        env={"PATH": "/usr/bin:/bin"},
    )
    read = [word for c in read_script(script).commands if c.program == "show" for word in c.words[1:]]
    assert read == shown.stdout.split("\0")[:-1]


def test_what_is_unknown_stays_one_word():
    text = "{% if a %}\ngit clone {{ task.url | trim }} {pr.repo}/$NAME $(mktemp -d)\n{% endif %}"
    (_, command) = read_script(text).commands
    assert command.words[2:] == ("{{ task.url | trim }}", "{pr.repo}/${NAME}", "$(mktemp -d)")
    assert command.line == 2


def test_wrappers_are_looked_through():
    (command,) = read_argv(
        ["sudo", "-u", "bob", "timeout", "5", "env", "A=1", "bash", "-lc", "id $A"]
    ).commands
    assert (command.words, command.user) == (("id", "1"), "bob")
    assert command.wrappers == ("sudo", "timeout", "env", "bash")


def test_folders_follow_cd_but_not_out_of_a_subshell():
    script = read_script("cd /a; (cd b; one); pushd c; two; popd; three")
    folders = {command.program: command.cwd for command in script.commands}
    assert (folders["one"], folders["two"], folders["three"]) == ("/a/b", "/a/c", "/a")


def test_a_function_is_read_where_it_is_called():
    text = "f() { one $1; }\ng() { two; }\nf a"
    assert lines(text) == ["one a"]
    assert read_script(text).uncalled == ("g",)
    assert lines(text, uncalled=True) == ["one a", "two"]


def test_conditions_and_ignored_failures():
    text = 'a || true\nb || exit 1\nif [ -n "$X" ]; then c; fi\n[ -d x ] && d'
    commands = {command.program: command for command in read_script(text).commands}
    assert [commands[name].failure_ignored for name in "ab"] == [True, False]
    assert [commands[name].conditions for name in "bcd"] == [(), ('[ -n "$X" ]',), ("[ -d x ]",)]


def test_here_documents_redirects_and_pipes():
    write, after, first, second = read_script("A=1\ncat <<EOF > /f && b\n$A\nEOF\nc | d 2>/dev/null").commands
    assert (write.stdin, write.stdin.line, write.output, after.program) == ("1\n", 3, "/f", "b")
    assert (second.piped_from, second.output) == (first, None)


def test_other_scripts_are_read_in_place():
    files = {"./lib.sh": Word("f() { one $1; }"), "run.sh": Word("cd /b; two $1")}
    assert lines(". ./lib.sh; f a; bash run.sh b", include=files.get) == ["one a", "cd /b", "two b"]


def test_a_syntax_error_is_noted_and_the_rest_is_read():
    script = read_script("one\ntwo ) x\n")
    assert script.commands[0].program == "one"
    assert script.error_line == 2


@pytest.mark.parametrize(
    "text",
    [
        "(" * 3000 + "a" + ")" * 3000,
        "a " + '"$(b ' * 2000 + ')"' * 2000,
        "".join(f"f{n}() {{ f{n + 1}; f{n + 1}; }}\n" for n in range(40)) + "f0",
        "S='eval $S'; eval $S",
    ],
    ids=["subshells", "substitutions", "calls", "eval"],
)
def test_endless_work_is_cut_short(text):
    script = read_script(text)
    assert script.cut_short or script.error_line


def test_a_value_cannot_double_without_end():
    assert len(read_script("A=ab\n" + "A=$A$A\n" * 60).variables["A"]) <= 1 << 16
