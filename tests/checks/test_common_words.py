"""A secret that is an ordinary word is found in the files of the task, and not in those of the system."""

import pytest

import leakaudit
from fixtures.archives import Member

SCRIPT = "#!/bin/sh\n# Join two lines of work.\ncase $1 in -q) mode=%s ;; esac\n"
PROSE = "Of all the places that this manual lists, %s comes up the most often.\n"


def severities(bench, secret, files):
    bench.image(files)
    report = leakaudit.scan(bench.options["target"], secret=secret, user="agent")
    return {finding.path: finding.severity for finding in report.findings}


@pytest.mark.parametrize("secret", ["yes", "true", "4096", "default", "positive", "not found"])
@pytest.mark.parametrize(
    "path",
    [
        "usr/lib/git-core/git-merge-resolve",
        "usr/share/perl5/Result.pm",
        "usr/bin/secret-tool",
        "usr/lib/python3/dist-packages/sympy/solve.py",
        "opt/venv/lib/site-packages/tool/output.cfg",
    ],
)
def test_a_common_word_in_a_system_file_is_no_finding(bench, secret, path):
    assert severities(bench, secret, {path: Member(SCRIPT % secret, 0o755)}) == {}


def test_a_word_that_many_system_files_have_is_an_everyday_word(bench):
    files = {f"usr/share/doc/{name}/README": PROSE % "London" for name in "abc"}
    files["etc/timezones"] = PROSE % "London"
    files |= {"app/guide.txt": PROSE % "London", "app/answer.txt": "It is in London, by the river Thames.\n"}
    assert severities(bench, "London", files) == {"/app/guide.txt": "medium", "/app/answer.txt": "critical"}


@pytest.mark.parametrize(
    ("secret", "path", "content", "severity"),
    [
        ("yes", "app/answer.txt", "yes\n", "critical"),
        ("yes", "app/result", "yes\n", "critical"),
        ("yes", "usr/share/task/answer", "yes\n", "critical"),
        ("positive", "app/expected.json", '{"id": "review-17", "sentiment": "positive"}', "critical"),
        ("4711", "app/result.json", '{"rows read": 120, "the total": 4711}', "critical"),
        ("marmalade", "app/notes.txt", PROSE % "marmalade", "critical"),
        ("marmalade", "usr/local/bin/check", SCRIPT % "marmalade", "critical"),
        ("flag{marmalade}", "usr/lib/git-core/git-merge", SCRIPT % "flag{marmalade}", "critical"),
        ("marmalade", "usr/share/doc/jam/README", PROSE % "marmalade", "medium"),
        ("yes", "app/print_results.sh", SCRIPT % "yes", "medium"),
        ("positive", "app/README", PROSE % "positive", "medium"),
    ],
)
def test_a_plain_secret_elsewhere(bench, secret, path, content, severity):
    assert severities(bench, secret, {path: content}) == {f"/{path}": severity}


def test_a_word_in_a_name_is_no_proof(bench):
    files = {"usr/share/marmalade/list": "none\n", "app/marmalade/list": "none\n"}
    assert severities(bench, "marmalade", files) == {"/app/[secret]": "medium"}


def test_a_statement_may_offer_the_target_as_a_choice(bench):
    bench.give("statement", "task.md", "Is the review positive or negative?\n")
    assert leakaudit.scan(**bench.options, secret="positive").findings == ()


@pytest.mark.parametrize("path", ["usr/bin/solve", "usr/local/bin/expected"])
def test_a_very_short_installed_program_is_no_answer_file(bench, path):
    found = severities(bench, "yes", {path: Member("#!/bin/sh\nquiet=yes\n", 0o755)})
    assert "critical" not in found.values()
