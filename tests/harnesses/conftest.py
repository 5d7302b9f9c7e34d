import pytest

from tests.conftest import folder_in
from tests.harnesses import support


@pytest.fixture(scope="session")
def harnesses():
    return folder_in("LEAKAUDIT_HARNESSES", "an environment with the three harnesses and leakaudit")


@pytest.fixture(scope="session")
def images(harnesses, new_docker, tmp_path_factory):
    support.load_images(new_docker.client, tmp_path_factory.mktemp("images"))


@pytest.fixture
def run(harnesses, new_docker, images, tmp_path):
    return support.Runner(harnesses, new_docker, tmp_path)
