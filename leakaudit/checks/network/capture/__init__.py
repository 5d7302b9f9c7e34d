"""Reads a packet capture into the destinations that each client contacted."""

from leakaudit.checks.network.capture.model import Capture, Contact
from leakaudit.core.errors import InputError

__all__ = ["Capture", "Contact", "read_capture"]


def read_capture(path: str) -> Capture:
    """Return the contacts in a pcap or pcapng file, which may be compressed or a pipe. It is read once."""
    try:
        with open(path, "rb") as file:
            from leakaudit.checks.network.capture.read import read  # scapy takes 0.4 s to import

            return read(file, path)
    except OSError as error:
        raise InputError(f"cannot read the capture {path}: {error.strerror or error}") from None
