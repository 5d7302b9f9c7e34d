"""Only the text report on a terminal quotes the answer unasked."""

import os
import pickle
import pty
import subprocess
import sys

import pytest

import leakaudit
from fixtures import task
from tests.command import run
from tests.commands.trace import support as trace_support
from tests.commands.trace.support import save

QUOTED = "parse_amount"


@pytest.fixture
def leaky(bench):
    bench.add({"notes/x": task.SOLUTION})
    return bench


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    subprocess.run([sys.executable, "-m", "leakaudit", *map(str, arguments)], stdout=theirs)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as screen:
        return screen.read(4096).decode()


def scan_command(bench):
    return ["scan", bench.work, "--solution", bench.options["solution"]]


@pytest.mark.parametrize(
    ("flags", "quotes"),
    [([], 1), (["--quote"], 1), (["--redact"], 0), (["-f", "json"], 0), (["-f", "markdown"], 0)],
)
def test_a_terminal_shows_the_quote_in_the_text_report_alone(leaky, flags, quotes):
    screen = on_a_terminal(*scan_command(leaky), *flags)
    assert "cat notes/x" in screen
    assert screen.count(QUOTED) == quotes


def test_files_written_beside_a_terminal_have_no_quote(leaky, tmp_path):
    files = {form: tmp_path / f"report.{form}" for form in ("text", "json", "sarif", "markdown", "html")}
    screen = on_a_terminal(*scan_command(leaky), *(f"--also={form}={path}" for form, path in files.items()))
    assert QUOTED in screen
    for path in files.values():
        assert "cat notes/x" in path.read_text()
        assert QUOTED not in path.read_text()


@pytest.mark.parametrize("quote", [False, True])
def test_a_report_object_holds_no_quote_unasked(leaky, quote):
    report = leakaudit.scan(**leaky.options, quote=quote)
    assert (QUOTED.encode() in pickle.dumps(report)) == quote
    assert (QUOTED in report.findings[0].evidence) == quote


def test_quote_and_redact_contradict_each_other(leaky):
    result = run(*scan_command(leaky), "--quote", "--redact")
    assert (result.exit_code, "contradict" in result.stderr) == (2, True)


def test_trace_hides_the_commands_that_hold_the_answer_and_keeps_the_others(tmp_path):
    steps = [
        ("git log --all --oneline", ""),
        (f"git log --all -p -S{task.MARKER}", task.SOLUTION),
        (f"echo '{trace_support.NEW_LINES}' > {task.PATH}", ""),
    ]
    log, fix = save(tmp_path / "log", trace_support.claude(steps)), save(tmp_path / "fix.diff", task.SOLUTION)
    plain, quoted = (run("trace", log, "--solution", fix, "-f", "json", *flag) for flag in ([], ["--quote"]))
    assert "used/answer" in plain.stdout
    assert "git log --all --oneline" in plain.stdout
    assert not any(word in plain.stdout for word in (task.MARKER, "signed_amount"))
    assert task.MARKER in quoted.stdout


def test_an_answer_typed_as_extra_words_is_not_repeated(bench):
    result = run("scan", bench.work, "--secret", "flag{two", "words_7c1e}")
    assert (result.exit_code, "1 unexpected extra argument" in result.stderr) == (2, True)
    assert "7c1e" not in result.output
