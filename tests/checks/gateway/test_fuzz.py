"""Whatever a field holds, the check gives a result or a plain message."""

import contextlib

from hypothesis import given, settings
from hypothesis import strategies as st

import leakaudit
from tests.checks.gateway.gateway_logs import invalid, no_deployment, rows, scan

KEYS = st.sampled_from(
    [
        *(
            "model",
            "status",
            "error",
            "id",
            "time",
            "duration",
            "request",
            "response",
            "tools",
            "type",
            "name",
        ),
        *("call_type", "startTime", "endTime", "error_str", "metadata", "model_parameters", "data", "usage"),
        *("message", "level", "stacktrace", "function", "plugins", "content", "log", "stream", "path"),
    ]
)
WORDS = st.sampled_from(
    [
        "x",
        "",
        "ERROR",
        "{",
        "0001-01-01T00:00:00+23:00",
        "receiving data: {'a': [",
        invalid("x"),
        no_deployment("y"),
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=4,
)
KINDS = st.sampled_from(
    [{"model": "x"}, {"call_type": "a", "startTime": 1}, {"message": "litellm.", "level": "ERROR"}]
)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(KINDS, st.dictionaries(KEYS, VALUES, max_size=8)), min_size=1, max_size=5))
def test_no_row_crashes_the_check(tmp_path_factory, items):
    log = rows(tmp_path_factory.mktemp("log") / "log", *(kind | fields for kind, fields in items))
    with contextlib.suppress(leakaudit.InputError):
        assert not [gap.reason for gap in scan(log).gaps if "crashed" in gap.reason]
