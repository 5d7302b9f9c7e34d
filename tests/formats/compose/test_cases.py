"""Each case gives its expected values, and the same project as Docker Compose does."""

import json
import os

import pytest

from leakaudit.core.errors import InputError
from leakaudit.formats.compose import find_compose, load_compose
from tests.formats.compose.compose_cases import CASES, REFUSED, VERSION_DEPENDENT, service, write
from tests.formats.compose.compose_reference import (
    find_reference,
    ours,
    reference_is_current,
    run_reference,
    theirs,
)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "proj"


@pytest.fixture
def reference():
    if not find_reference():
        if os.environ.get("LEAKAUDIT_COMPOSE"):
            pytest.fail("LEAKAUDIT_COMPOSE is not a working Docker Compose v2 or later")
        pytest.skip("no Docker Compose v2 or later: set LEAKAUDIT_COMPOSE to one")
    return run_reference


def read(folder, case):
    write(folder, case.files)
    return load_compose(find_compose(folder, environ=case.environ), environ=case.environ)


@pytest.mark.parametrize("name", CASES)
def test_expected_values(name, folder):
    project = read(folder, CASES[name])
    expected = json.loads(json.dumps(CASES[name].expect).replace("@", str(folder)))
    found = ours(project)
    assert {key: found.get(key) for key in expected} == expected
    assert project.remarks == ()


@pytest.mark.parametrize("name", CASES)
def test_same_as_compose(name, folder, reference):
    if name in VERSION_DEPENDENT and not reference_is_current():
        pytest.skip("needs Docker Compose 5.5 or later")
    project = read(folder, CASES[name])
    done = reference(folder, [], CASES[name].environ)
    assert done.returncode == 0, done.stderr
    assert ours(project) == theirs(done.stdout)


@pytest.mark.parametrize("name", REFUSED)
def test_refused_with_file_and_line(name, folder):
    body, line, message = REFUSED[name]
    file = write(folder, {"compose.yaml": service(body)}) / "compose.yaml"
    with pytest.raises(InputError) as error:
        load_compose([file], environ={})
    assert str(error.value).startswith(f"{file}, line {line}: ")
    assert message in str(error.value)


@pytest.mark.parametrize("name", REFUSED)
def test_compose_refuses_it_too(name, folder, reference):
    write(folder, {"compose.yaml": service(REFUSED[name][0])})
    assert reference(folder, [], {}).returncode != 0
