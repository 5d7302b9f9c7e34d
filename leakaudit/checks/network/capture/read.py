"""The stages in order: file, frames, IP packets, flows, contacts."""

import contextlib
import logging
from collections.abc import Iterator

from leakaudit.checks.network.capture.flows import Flows
from leakaudit.checks.network.capture.frames import Frames
from leakaudit.checks.network.capture.ledger import Ledger
from leakaudit.checks.network.capture.model import Capture
from leakaudit.checks.network.capture.notes import Notes
from leakaudit.checks.network.capture.packets import ip_packets
from leakaudit.core.streams import Reader
from leakaudit.core.workers import without_collector


def read(file: Reader, path: str) -> Capture:
    notes = Notes()
    ledger = Ledger(notes)
    with _quiet_scapy(), without_collector():
        frames = Frames(file, path, notes)
        Flows(ledger, notes).follow(ip_packets(frames, notes))
    return Capture(ledger.contacts(), frames.count, notes.damage(), notes.remarks())


@contextlib.contextmanager
def _quiet_scapy() -> Iterator[None]:
    """Keep scapy from warning about odd packets on the terminal."""
    logger = logging.getLogger("scapy.runtime")
    before, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = before
