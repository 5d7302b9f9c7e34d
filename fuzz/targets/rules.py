"""The operator's rule files."""

import tempfile
from pathlib import Path

from fuzz import Target
from leakaudit.checks.patterns import lint
from leakaudit.core.errors import InputError
from leakaudit.core.rulebook import load_rules
from leakaudit.reports import rule_reference

_EXAMPLES = Path(__file__).parents[2] / "examples"


def rule_file(data):
    with tempfile.NamedTemporaryFile(suffix=".yaml") as file:
        file.write(data)
        file.flush()
        rules = list(load_rules([Path(file.name)]).values())
    return [fault for rule in rules for fault in lint(rule)], rule_reference.render(rules)


def _seeds():
    return [path.read_bytes() for path in sorted(_EXAMPLES.glob("rules/*.yaml"))]


TARGETS = {"rule-file": Target(rule_file, _seeds, (InputError,))}
