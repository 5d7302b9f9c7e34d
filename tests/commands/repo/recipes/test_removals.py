"""A command that deletes an answer in a task's Dockerfile does so in a harness's too."""

import pytest

from tests.commands.repo.recipes.support import found

BASH = 'SHELL ["/bin/bash", "-c"]'
DELETE = [
    "RUN rm /opt/gold.patch",
    f"{BASH}\nRUN rm /opt/{{gold.patch,x}}",
    "RUN bash -c 'rm -f /opt/{gold.patch,x}'",
    "RUN find /opt -name '*.patch' -delete",
    "RUN find / -maxdepth 1 -type d -name opt -exec rm -r {} +",
    "RUN find /opt -name '*.patch' | xargs rm",
    "RUN shred -u /opt/gold.patch",
    "WORKDIR /opt\nRUN true && unlink gold.patch",
]
KEEP = [
    "RUN rm -f /opt/{gold.patch,x}",  # sh has no brace expansion
    "RUN find /opt -name '*.pyc' -delete",
    "RUN find /opt ! -name '*.patch' -type f -delete",
    "RUN find /srv -name '*.patch' -delete",
    "RUN find /opt -name '*.patch' -mtime +7 -delete",
    "RUN find /opt -name '*.patch' | xargs cat",
    "RUN rmdir --ignore-fail-on-non-empty /opt",
]


def harness_findings(root, lines):
    dockerfile = f"FROM os\nWORKDIR /testbed\nCOPY gold.patch /opt/\n{lines}\n"
    return [row[2:] for row in found(root, {"Dockerfile": dockerfile})]


@pytest.mark.parametrize("lines", DELETE)
def test_a_deleted_answer_is_only_in_an_earlier_layer(lines, tmp_path):
    assert harness_findings(tmp_path, lines) == [("medium", "deletes-later")]


@pytest.mark.parametrize("lines", KEEP)
def test_an_answer_that_may_be_left_is_reported(lines, tmp_path):
    assert harness_findings(tmp_path, lines) == [("high", "copies-fix")]
