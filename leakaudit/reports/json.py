"""The JSON report. Its schema is schema.json, beside this file."""

import json
from typing import Any

from leakaudit.core.model import Report
from leakaudit.reports.wording import RUNNER_COMMAND


def render(report: Report) -> str:
    return dump(report.to_dict())


def dump(data: Any) -> str:
    # ASCII only, so that a file name from the target cannot act on a terminal.
    return RUNNER_COMMAND.sub(r"\\u0023", json.dumps(data, indent=2, default=str)) + "\n"
