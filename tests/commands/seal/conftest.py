import functools

import pytest

from leakaudit.checks.catalog import load_registry

_load_once = functools.cache(load_registry)


@pytest.fixture(autouse=True)
def checks_are_looked_up_once(monkeypatch):
    """Reading every package's entry points takes a fifth of the time of sealing a fixture."""
    monkeypatch.setattr("leakaudit.commands.seal.run.load_registry", _load_once)
