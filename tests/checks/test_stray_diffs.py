"""A diff that a system package quotes in its own documentation is no stray diff."""

import pytest

import leakaudit
from fixtures import task

BEFORE = "pcm.front {\n    type hooks\n    slave.pcm.type hardware\n}\n"
NOTES = "To use the rear channels, apply this:\n\n" + task.diff(
    "usr/share/sound/card.conf", BEFORE, BEFORE.replace("hardware", "software")
)


@pytest.mark.parametrize(
    ("path", "verdict"), [("usr/share/doc/sound/NEWS", "clean"), ("tmp/NEWS", "leak")], ids=["system", "tmp"]
)
def test_notes_that_quote_a_change_to_a_system_file(bench, path, verdict):
    bench.image({"usr/share/sound/card.conf": BEFORE, path: NOTES}, WorkingDir="/")
    assert leakaudit.scan(bench.options["target"], user="agent").verdict == verdict
