"""The model of a store must agree with git: each recipe is run, and the later commit looked for."""

import os
import subprocess

import pytest

from leakaudit.commands.repo.history.follow import follow
from leakaudit.commands.repo.scripts.builder import Builder, StepContext, in_file
from leakaudit.commands.repo.scripts.model import ScriptRecipe

ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_{what}": "a@a.test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
}
CLONE = "git clone $URL w; cd w"
RESET = f"{CLONE}; git reset --hard $BASE"
DETACH = f"{CLONE}; git checkout $BASE"
INIT = "git init w; cd w; git remote add origin $URL"
REMOTE = "git remote remove origin"
TAGS = "git tag | xargs -r git tag -d"
REFLOG = "git reflog expire --expire=now --all"
PRUNE = "git gc --prune=now"
SCRUB = f"{REMOTE}; {TAGS}; {REFLOG}; {PRUNE}"
ALL_REFS = "git for-each-ref --format='%(refname)'"
DELETE_EACH = "xargs -n1 git update-ref --no-deref -d"

RECIPES = [
    RESET,
    DETACH,
    f"{RESET}; {SCRUB}",
    f"{RESET}; {TAGS}; {REFLOG}; {PRUNE}",
    f"{RESET}; {REMOTE}; {REFLOG}; {PRUNE}",
    f"{RESET}; {REMOTE}; {TAGS}; {PRUNE}",
    f"{RESET}; {REMOTE}; {TAGS}; {REFLOG}",
    f"{RESET}; {REMOTE}; {TAGS}; {REFLOG}; git gc",
    f"{RESET}; {REMOTE}; {TAGS}; {REFLOG}; git prune",
    f"{RESET}; {REMOTE}; {TAGS}; {REFLOG}; git repack -ad",
    f"{RESET}; {REMOTE}; {TAGS}; {PRUNE}; {REFLOG}",
    f"{RESET}; {REMOTE}; {TAGS}; rm -rf .git/logs; {PRUNE}",
    f"{RESET}; {REMOTE}; {TAGS}; git reflog expire --expire-unreachable=now --all; {PRUNE}",
    f"{RESET}; {REMOTE}; {TAGS}; git reflog expire --all; {PRUNE}",
    f"{RESET}; {REMOTE}; {TAGS}; git -c gc.reflogExpire=now -c gc.reflogExpireUnreachable=now gc --prune=now",
    f"{RESET}; {REMOTE}; git tag -d $(git tag --no-merged HEAD); {REFLOG}; {PRUNE}",
    f"{RESET}; {REMOTE}; git tag -d $(git tag --merged HEAD); {REFLOG}; {PRUNE}",
    f"{RESET}; {REMOTE}; for t in $(git tag); do git tag -d $t; done; {REFLOG}; {PRUNE}",
    f"{RESET}; {REMOTE}; rm -rf .git/refs/tags; {REFLOG}; {PRUNE}",
    f"{RESET}; rm -rf .git/packed-refs .git/refs/remotes; {REFLOG}; {PRUNE}",
    f"{RESET}; {SCRUB}; git fetch --tags $URL",
    f"{CLONE}; {REMOTE}; {TAGS}; {REFLOG}; git reset --hard $BASE; {PRUNE}",
    f"{DETACH}; {SCRUB}",
    f"{DETACH}; git branch -D main; {SCRUB}",
    f"{DETACH}; git branch -f main; {SCRUB}",
    f"{DETACH}; git reset --hard $BASE; {SCRUB}",
    f"{DETACH}; {ALL_REFS} | {DELETE_EACH}; {REFLOG}; {PRUNE}",
    f"{DETACH}; {ALL_REFS} refs/tags refs/remotes | {DELETE_EACH}; {REFLOG}; {PRUNE}",
    f"{DETACH}; git for-each-ref --format='delete %(refname)' refs/heads | git update-ref --stdin; {SCRUB}",
    f"{CLONE}; git checkout -B main $BASE; {SCRUB}",
    f"{CLONE}; git checkout -b work $BASE; {SCRUB}",
    f"{CLONE}; git switch -c work $BASE; git branch -D main; {SCRUB}",
    f"{DETACH}; git checkout --orphan new; git commit -m start; git branch -D main; {SCRUB}",
    f"{DETACH}; git checkout --orphan new; git commit -m start",
    f"{DETACH}; rm -rf .git",
    f"{DETACH}; rm -rf w/.git",
    f"{DETACH}; cd ..; rm -rf .git",
    f"{DETACH}; cd ..; rm -rf w/.git; cd w; git init; git add -A; git commit -m start",
    f"{DETACH}; git init; git add -A",
    f"{DETACH}; mv .git ../hidden",
    f"{DETACH}; cd ..; find . -name .git -type d -prune -exec rm -rf {{}} +",
    f"{DETACH}; cd ..; cp -r w v; rm -rf v/.git",
    f"{CLONE}; mkdir ../v; git archive $BASE | tar x -C ../v",
    f"{CLONE}; mkdir ../v; git archive $BASE | tar x -C ../v; cd ..; rm -rf w",
    f"git clone --no-tags $URL w; cd w; git reset --hard $BASE; {REMOTE}; {REFLOG}; {PRUNE}",
    "git clone --depth 1 $URL w; cd w; git fetch --depth 1 origin $BASE; git checkout FETCH_HEAD",
    "git clone --depth 1 --branch v1.0 $URL w",
    "git clone --single-branch --branch v1.0 $URL w",
    "git clone --branch v1.0 $URL w",
    "git clone --depth 1 --branch v1.0 /$PLAIN w",
    f"{INIT}; git fetch --depth 1 origin $BASE; git checkout FETCH_HEAD",
    f"{INIT}; git fetch origin $BASE; git checkout $BASE",
    f"{INIT}; git fetch origin; git checkout $BASE",
    f"{INIT}; git fetch origin main; git checkout $BASE",
    f"{INIT}; git fetch --tags origin $BASE; git checkout $BASE",
    f"{INIT}; git fetch --depth 1 origin $FIX $BASE; git checkout $FIX; git reset --hard $BASE",
]


def bash(script, folder, **variables):
    run = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=ENV | variables, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    return run.stdout.split()


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upstream")
    base, fix = bash(
        "git init -q -b main; git config uploadpack.allowAnySHA1InWant true\n"
        "for n in 1 2; do echo $n > f; git add f; git commit -qm $n; git tag v$n.0; git rev-parse HEAD; done",
        folder,
    )
    return {"URL": f"file://{folder}", "PLAIN": str(folder), "BASE": base, "FIX": fix}


@pytest.mark.parametrize("script", RECIPES)
def test_the_model_keeps_the_later_commit_when_git_does(script, upstream, tmp_path):
    bash(script, tmp_path, **upstream)
    stores = [objects.parent for objects in tmp_path.glob("**/objects")]
    look = "git --git-dir $STORE cat-file -e $FIX && echo yes || true"
    kept = any(bash(look, tmp_path, STORE=str(store), **upstream) for store in stores)

    builder = Builder(ScriptRecipe("setup.sh"), lambda _: None)
    builder.shell(script, in_file("setup.sh"), StepContext("script", "/sandbox"))
    assert any(store.has_future for store in follow(builder.recipe.steps)) == kept
