"""An error does not repeat an answer that was given in place of a path."""

import json
import traceback

import pytest

import leakaudit
from fixtures import task
from leakaudit.core.errors import InputError
from tests.command import run


@pytest.mark.parametrize("option", ["solution", "tests", "statement"])
@pytest.mark.parametrize("value", [task.SOLUTION, "flag{a/7c1e9b20}", "7c1e9b20d44f", "It is 3.14"], ids=len)
def test_text_is_not_repeated(tmp_path, option, value):
    with pytest.raises(InputError, match="takes a path") as caught:
        leakaudit.scan(tmp_path, **{option: value})
    assert value[:10] not in "".join(traceback.format_exception(caught.value))


def test_a_missing_path_is_named(tmp_path):
    with pytest.raises(InputError, match=r"my fix\.diff"):
        leakaudit.scan(tmp_path, solution=tmp_path / "my fix.diff")


@pytest.mark.parametrize("key", ["solution", "tests"])
def test_text_in_a_task_list_is_not_repeated(bench, tmp_path, key):
    listing = tmp_path / "tasks.json"
    listing.write_text(json.dumps([{"id": "a", "image": f"dir:{bench.work}", key: task.FLAG}]))
    result = run("suite", listing, "--no-cache", "-f", "json")
    assert (result.exit_code, "takes a path" in result.output) == (3, True)
    assert task.FLAG not in result.output
