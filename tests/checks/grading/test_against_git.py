"""Each grader is run for real after agents that collide. The audit must say what git did."""

import random
import shutil

import pytest

from tests.checks.grading.support import AGENTS, BASE_TESTS, HIDDEN, NEW, OLD, Task, rules, status

APPLY = "git apply $PATCH"
RESTORE = f"git checkout $BASE -- {OLD}\nrm -f {NEW}\n"
EACH = 'git checkout $BASE -- "$f" 2>/dev/null || rm -f "$f"'
LISTED = "grep '^+++ b/' $PATCH | sed 's|^+++ b/||'"
SHELL = {
    None: [
        RESTORE + APPLY,
        f"set -uxo pipefail\ngit checkout $BASE {OLD} && rm -f {NEW}\ngit apply -v - <<'EOF'\n$DIFF\nEOF",
        f"{RESTORE}{APPLY} || true",
        f"break\n{RESTORE}{APPLY}",
        f"{RESTORE}patch -p1 < $PATCH",
        f"{RESTORE}cat > ../x.diff <<'EOF'\n$DIFF\nEOF\ngit apply ../x.diff",
        f"rm -rf tests\ngit checkout $BASE -- tests\n{APPLY}",
        f"git reset --hard $BASE\ngit clean -fd\n{APPLY}",
        f"git restore --source=$BASE --staged --worktree tests\ngit clean -fdq tests\n{APPLY}",
        f"cd tests\ngit checkout $BASE -- test_old.py\nrm -f test_new.py\ncd ..\n{APPLY}",
        f"cd /\ngit -C $WORK checkout $BASE -- {OLD}\nrm -f $WORK/{NEW}\ngit -C $WORK apply $PATCH",
        f"rm -f tests/test_{{old,new}}.py\ngit checkout $BASE -- 'tests/*.py'\n{APPLY}",
        f"for f in {OLD} {NEW}; do {EACH}; done\n{APPLY}",
        f"set -e\nfor f in $({LISTED}); do {EACH}; done\n{APPLY}",
        f"git apply --numstat $PATCH | cut -f3 | while read -r f; do {EACH}; done\n{APPLY}",
        f"while IFS= read -r f; do\nif git cat-file -e $BASE:$f; then git checkout $BASE -- $f\n"
        f"else rm -f $f; fi\ndone < <({LISTED})\n{APPLY}",
        f'mapfile -t all < <({LISTED})\nfor f in "${{all[@]}}"; do {EACH}; done\n{APPLY}',
        f"{LISTED} | xargs rm -f\n{LISTED} | xargs -n1 git checkout $BASE --\n{APPLY}",
        f"git show $BASE:{OLD} > {OLD}\n[ -f {NEW} ] && rm {NEW}\n{APPLY}",
        f"rm -rf tests\ncp -r $SAFE/tests tests\n{APPLY}",
        f"rm -rf tests\ncp -r $SAFE/tests .\n{APPLY}",
        f"rm -rf tests\ngit archive $BASE tests | tar x\n{APPLY}",
        f"find tests -name 'test_*.py' -delete\ngit checkout $BASE -- tests\n{APPLY}",
        f"clean() {{\n{RESTORE}}}\n{APPLY} || {{ clean; {APPLY}; }}",
        f"if ! git apply --check $PATCH; then\n{RESTORE}fi\n{APPLY}",
        f"git checkout $BASE -- $(git diff --name-only --diff-filter=M $BASE -- tests)\nrm -f {NEW}\n{APPLY}",
    ],
    "grading/test-collision": [
        APPLY,
        f"{APPLY} || true",
        f"set -e\n{APPLY}",
        "git apply --3way $PATCH",
        "git apply --reject $PATCH",
        "git apply - <<'EOF' || exit 1\n$DIFF\nEOF",
        "cat $PATCH | patch -p1 --batch",
        f"{APPLY} || git apply --3way $PATCH || patch -p1 --batch -i $PATCH",
        f"{APPLY}\nrunner\n{RESTORE}exit",
        f"git checkout $BASE {OLD}\n{APPLY}",
        f"git checkout $BASE {OLD} {NEW}\n{APPLY}",
        f"git checkout $BASE {OLD} {NEW} && rm -f {NEW}\n{APPLY}",
        f"rm -f {NEW}\ngit checkout $BASE -- $({LISTED})\n{APPLY}",
        f"git checkout $BASE -- tests/\n{APPLY}",
        f"git checkout $BASE -- tests/*.py\nrm -f {NEW}\n{APPLY}",
        f"git checkout $BASE -- tests/test_other.py\nrm -f {NEW}\n{APPLY}",
        f"git checkout $BASE -- {OLD} tests/gone.py\nrm -f {NEW}\n{APPLY}",
        f"git reset --hard $BASE\n{APPLY}",
        f"git reset $BASE\ngit clean -fd\n{APPLY}",
        f"git stash\n{APPLY}",
        f"git stash -u\ngit stash pop\n{APPLY}",
        f"git clean -fd\n{APPLY}",
        f"git checkout $BASE -- tests\ngit clean -fd -e 'test_*'\n{APPLY}",
        f'git checkout $BASE -- {OLD}\nT=tests\nrm -f "$T/*_new.py"\n{APPLY}',
        f"git checkout $BASE -- tests\ngit clean -nd\n{APPLY}",
        f"git restore --staged --source $BASE tests\nrm -f {NEW}\n{APPLY}",
        f"cp -r $SAFE/tests .\n{APPLY}",
        f"cp {OLD} ../kept.py\n{RESTORE}cp ../kept.py {OLD}\n{APPLY}",
        f"cd src\n{RESTORE}cd ..\n{APPLY}",
        f"clean() {{\n{RESTORE}}}\n{APPLY}",
        f'CLEAN=0\nif [ "$CLEAN" = 1 ]; then\n{RESTORE}fi\n{APPLY}',
        f"# git checkout $BASE -- {OLD}\necho rm -f {NEW}\n{APPLY}",
        f'for f in $({LISTED}); do git checkout $BASE -- "$f" || true; done\n{APPLY}',
    ],
    "grading/movable-restore": [
        f"git checkout HEAD -- {OLD}\nrm -f {NEW}\n{APPLY}",
        f"git checkout -- .\ngit clean -fd\n{APPLY}",
        f"git restore tests\nrm -f {NEW}\n{APPLY}",
        f"git reset --hard\ngit clean -fd\n{APPLY}",
        f"git stash -u\n{APPLY}",
        f"git checkout $BASE -- tests\ngit clean -fd tests\n{APPLY}",
        f"git checkout $(git rev-parse HEAD) -- {OLD}\nrm -f {NEW}\n{APPLY}",
        f"{RESTORE}git apply --index $PATCH",
    ],
    "grading/tests-never-apply": [
        f"set -e\ngit checkout $BASE -- {OLD} {NEW}\n{APPLY}",
        f"set -e\ngit checkout $BASE -- {OLD}\nrm {NEW}\n{APPLY}",
        f"rm -f {OLD} {NEW}\n{APPLY}",
        f"rm -rf tests/*\ngit checkout $BASE -- {OLD} {NEW}\n{APPLY}",
    ],
}
_HEAD = f"import os, shutil, subprocess, sys\nfrom pathlib import Path\nFILES = [{OLD!r}, {NEW!r}]\n"
_APPLY = "subprocess.run(['git', 'apply', '$PATCH'], check=True)\n"
PYTHON = {
    None: [
        f"subprocess.run(['git', 'checkout', '$BASE', '--', FILES[0]])\n"
        f"Path(FILES[1]).unlink(missing_ok=True)\n{_APPLY}",
        "def git(*words):\n    return subprocess.run(['git', *words], cwd='$WORK')\n"
        "for name in FILES:\n    done = git('checkout', '$BASE', '--', name)\n"
        "    if done.returncode != 0 and os.path.exists(name):\n        os.remove(name)\n"
        "git('apply', '$PATCH')\n",
        "for name in FILES:\n    try:\n"
        "        subprocess.check_call(f'git checkout $BASE {name}', shell=True)\n"
        "    except subprocess.CalledProcessError:\n        (Path('$WORK') / name).unlink(missing_ok=True)\n"
        "os.system('cd $WORK && git apply $PATCH')\n",
        f"shutil.rmtree('tests')\nshutil.copytree('$SAFE/tests', 'tests')\n{_APPLY}",
    ],
    "grading/test-collision": [
        _APPLY,
        f"subprocess.run(['git', 'checkout', '$BASE', '--'] + FILES)\n{_APPLY}",
        f"def clean():\n    os.system('git reset --hard $BASE; git clean -fd')\ndef main():\n    {_APPLY}"
        "if __name__ == '__main__':\n    main()\n",
    ],
}
CASES = [
    pytest.param(name, head + script + tail, rule, id=f"{name}-{rule}-{number}")
    for name, table, head, tail in (
        ("grade.sh", SHELL, "", "\nrunner\n"),
        ("grade.py", PYTHON, _HEAD, "subprocess.run(['runner'])\n"),
    )
    for rule, scripts in table.items()
    for number, script in enumerate(scripts)
]

pytestmark = pytest.mark.skipif(not shutil.which("patch"), reason="GNU patch is not installed")


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return Task(tmp_path_factory.mktemp("graded"))


def what_happens(task, grader, agents):
    trials = [("grading/tests-never-apply", {}, "left"), ("grading/test-collision", agents, "left")]
    trials += [
        ("grading/movable-restore", agents, "staged"),
        ("grading/movable-restore", agents, "committed"),
    ]
    return next((rule for rule, *agent in trials if not task.gets_hidden_tests(grader, *agent)), None)


@pytest.mark.parametrize(("name", "script", "rule"), CASES)
def test_grader(task, name, script, rule):
    grader = task.grader(script, name)
    assert what_happens(task, grader, AGENTS) == rule
    report = task.audit(grader)
    found = [each for each in rules(report) if each != "grading/empty-restore"]
    assert (found, status(report).status in ("passed", "failed")) == ([rule] * bool(rule), True), status(
        report
    )


MOVED = "tests/unit/test_moved.py"


@pytest.mark.parametrize(
    ("hidden", "agents", "clean_up", "rule"),
    [
        ({OLD: None}, {OLD: AGENTS[OLD]}, "", "grading/test-collision"),
        ({OLD: None}, {OLD: AGENTS[OLD]}, f"git checkout $BASE {OLD}", None),
        ({OLD: None}, {OLD: AGENTS[OLD]}, f"for f in $({LISTED}); do {EACH}; done", "grading/test-collision"),
        (
            {OLD: None, MOVED: HIDDEN[OLD]},
            {OLD: AGENTS[OLD], MOVED: "x\n"},
            f"rm -f {MOVED}",
            "grading/test-collision",
        ),
        (
            {OLD: None, MOVED: HIDDEN[OLD]},
            {MOVED: "x\n"},
            f"git checkout $BASE {OLD}",
            "grading/test-collision",
        ),
        ({OLD: None, MOVED: HIDDEN[OLD]}, {MOVED: "x\n"}, f"git checkout $BASE {OLD}; rm -f {MOVED}", None),
        (
            {MOVED: HIDDEN[NEW]},
            {MOVED: "x\n"},
            "git reset --hard $BASE; git clean -f",
            "grading/test-collision",
        ),
        ({MOVED: HIDDEN[NEW]}, {MOVED: "x\n"}, "git reset --hard $BASE; git clean -fd", None),
    ],
)
def test_deletions_renames_and_new_folders(tmp_path, hidden, agents, clean_up, rule):
    task = Task(tmp_path, hidden)
    grader = task.grader(f"{clean_up}\n{APPLY}\nrunner\n")
    assert what_happens(task, grader, agents) == rule
    report = task.audit(grader)
    assert (rules(report), report.gaps) == ([rule] * bool(rule), ())


def edited(dice, word):
    lines = BASE_TESTS.splitlines(True)
    for _ in range(dice.randint(1, 2)):
        at = dice.choice([0, 1, len(lines) - 2, len(lines), dice.randrange(len(lines)), dice.randrange(12)])
        lines[at : at + dice.randint(0, 1)] = [f"# {word} {dice.random()}\n"]
    return "".join(lines)


@pytest.mark.parametrize("apply", [APPLY, "patch -p1 --batch -i $PATCH"])
def test_random_submissions(tmp_path, apply):
    dice, outcomes = random.Random(7), []
    for number in range(5):
        task = Task(tmp_path / str(number), {OLD: edited(dice, "hidden")})
        grader = task.grader(f"set -e\n{apply}\nrunner\n")
        for _ in range(5):
            files = {OLD: edited(dice, "mine")}
            (submission := task.folder / "mine.diff").write_bytes(task.diff(files))
            collides = not task.gets_hidden_tests(grader, files)
            for target, confidence in ((task.work, "proven"), (None, "likely")):
                report = task.audit(grader, submission=submission, target=target)
                found = [f.confidence for f in report.findings if f.rule == "grading/submission-collides"]
                assert found == [confidence] * collides, submission.read_text() + task.patch.read_text()
            outcomes.append(collides)
    assert 3 < sum(outcomes) < 22
