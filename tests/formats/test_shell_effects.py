"""A command's words are decoded into what it does to files."""

import shlex
import subprocess

import pytest

from leakaudit.formats.shell.braces import expand_braces
from leakaudit.formats.shell.effects import Copy, MakeArchive, Move, Remove, Unpack, Write, effect_of
from leakaudit.formats.shell.find import parse_find

EFFECTS = {
    "/bin/rm -rf /opt/{a,b} -- -c ''": Remove(["/opt/a", "/opt/b", "-c"], recursive=True, force=True),
    "shred -u -n 3 a": Remove(["a"]),
    "rmdir a": Remove(["a"], only_empty_folders=True),
    "mv a{,.old}": Move(["a"], "a.old"),
    "mv -n -t to a b": Move(["a", "b"], "to", target_is_folder=True, overwrites=False),
    "install -m 600 -o me a b": Copy(["a"], "b", mode="600", owner="me"),
    "rsync -rt --exclude .git a/ b": Copy(
        ["a/"], "b", recursive=True, slash_means_contents=True, excluded=[".git"]
    ),
    "tee -a a b": Write(["a", "b"], append=True),
    "curl -sSLo a http://code.test": Write(["a"]),
    "tar czfC a.tgz from b": MakeArchive("tar", "a.tgz", ["b"], "from", compressor="gzip"),
    "zip -m a b": MakeArchive("zip", "a.zip", ["b"], removes_members=True),
    "tar -xk --strip-components=1": Unpack(
        "tar", "-", [], stripped_folders=1, keeps_owner=True, overwrites=False
    ),
    "unzip a.zip -d to": Unpack("zip", "a.zip", [], "to"),
    **dict.fromkeys(("", "ls", "ln -s a b", "install -d a b", "tar tf a", "wget -qO- a", "find . -name rm")),
}


@pytest.mark.parametrize("line", EFFECTS)
def test_a_command_is_decoded(line):
    assert effect_of(shlex.split(line)) == EFFECTS[line]


def test_a_plain_shell_leaves_braces_alone():
    assert effect_of(["rm", "{a,b}"], braces=False) == Remove(["{a,b}"])


@pytest.mark.parametrize("word", ["a{b,c}d", "{a,b}/{c,d}", "a{,.b}", "{a}", "x{}"])
def test_braces_expand_as_in_bash(word):
    printed = subprocess.run(["bash", "-c", f"echo {word}"], capture_output=True, text=True, check=True)
    assert expand_braces([word]) == printed.stdout.split()


def test_brace_expansion_is_bounded_and_spares_placeholders():
    assert len(expand_braces(["{a,b}" * 40], most_added=100)) == 101
    assert expand_braces(["${a,b}", "{{ f(a, b) }}"]) == ["${a,b}", "{{ f(a, b) }}"]


def test_global_options_of_git_are_not_the_subcommand():
    call = effect_of(
        shlex.split("git --no-pager -C /a -C b -c x=y --git-dir=c/.git checkout -qb new v1 -- f")
    )
    assert (call.name, call.operands, call.paths, call.settings) == ("checkout", ["v1"], ["f"], ["x=y"])
    assert call.options.value("b") == "new"
    assert (call.work_folder("/"), call.repository_folder("/")) == ("/a/b", "/a/b/c")


@pytest.mark.parametrize(
    "expression",
    [
        "-name '*.patch'",
        "-type f ! -iname 'A*'",
        "-mindepth 1 -maxdepth 1",
        "( -name b.txt -o -path './d/*' ) -print",
        "-name a.patch -o -name d -print",
    ],
)
def test_find_selects_what_the_real_one_prints(expression, tmp_path):
    (tmp_path / "d").mkdir()
    for name in ("a.patch", "b.txt", "d/c.patch"):
        (tmp_path / name).touch()
    words = [".", *shlex.split(expression)]
    real = subprocess.run(["find", *words], cwd=tmp_path, capture_output=True, text=True, check=True)
    files = {".": "d", "./d": "d", "./a.patch": "f", "./b.txt": "f", "./d/c.patch": "f"}
    search = parse_find(words)
    selected = {path for path, kind in files.items() if search.selects(path, path.count("/"), kind)}
    assert selected == set(real.stdout.split())
