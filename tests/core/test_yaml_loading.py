"""YAML has one parser, libyaml, so no installation reads a file differently."""

import subprocess
import sys

import pytest

from leakaudit.core import safe_yaml
from leakaudit.core.errors import Malformed

WITHOUT_LIBYAML = "import sys; sys.modules['yaml._yaml'] = None; import leakaudit.core.rulebook"


def test_a_pyyaml_without_libyaml_fails_at_the_start_and_not_at_some_rule_file():
    ended = subprocess.run([sys.executable, "-c", WITHOUT_LIBYAML], capture_output=True, text=True)
    assert "ImportError" in ended.stderr and "yaml" in ended.stderr


@pytest.mark.parametrize("text", ["[" * 100_000, "- " * 100_000 + "a"], ids=["flow", "block"])
def test_deep_nesting_is_refused(text):
    with pytest.raises(Malformed, match="nest"):
        safe_yaml.document(text)
