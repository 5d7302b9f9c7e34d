"""Recognise each line of a log by its content, and hand it to the reader of its kind."""

import re
from typing import Any

from leakaudit.agents.gateway.console import Console
from leakaudit.agents.gateway.generic import Generic
from leakaudit.agents.gateway.literal import parse_json, salvage
from leakaudit.agents.gateway.payloads import Payloads
from leakaudit.agents.gateway.summary import GatewayLog
from leakaudit.agents.gateway.wording import mentions_rejection
from leakaudit.core.limits import MIB
from leakaudit.core.text import count
from leakaudit.formats.log_lines import CUT, LONGEST_LINE, LogLines

_LOGGER_PREFIX = re.compile(r"""[^'"{]{1,120}(?=\{")""")
_TRAILING_COMMA = re.compile(r",(?=\s*[]}])")


class Dispatch:
    def __init__(self, log: GatewayLog, payloads: GatewayLog) -> None:
        self._log, self._payload_log = log, payloads
        self._console, self._payloads, self._generic = Console(log), Payloads(payloads), Generic(log)
        self._broken = self._first_broken = 0

    def read(self, lines: LogLines) -> None:
        console = self._console
        block: list[str] = []  # an object that is spread over lines, as `jq` and debug logs print it
        closer, first, size = "", 0, 0
        for number, text, stamp in lines:
            if block:
                inside = text.startswith((closer[:-1] + " ", closer[:-1] + "\t", closer[:-1] + '"'))
                if size <= LONGEST_LINE:
                    block.append(text)
                    size += len(text) + 64
                if inside:
                    continue
                ended = text.startswith(closer)
                self._json(first, "".join(block if ended else block[:-1]), size > LONGEST_LINE)
                block = []
                if ended:
                    continue
            start = text.lstrip()
            if start.startswith(("{", "[{")):
                if start.rstrip() in ("{", "[{"):
                    block, first, size = ["{"], number, 0
                    closer = text[: len(text) - len(start)] + "}"
                else:
                    self._json(number, start, len(text) > LONGEST_LINE)
            elif start:
                console.line(number, text, stamp)
                if not console.in_record and text[-1] in "}" + CUT and (prefix := _LOGGER_PREFIX.match(text)):
                    row = parse_json(text[prefix.end() :].removesuffix(CUT))
                    if isinstance(row, dict):
                        self._row(number, row, in_console=False)
        if block:
            self._json(first, "".join(block) + CUT, size > LONGEST_LINE)
        for reader in (console, self._payloads, self._generic):
            reader.finish()
        if self._broken and (self._log.kinds | self._payload_log.kinds) - {"console"}:
            self._log.skipped(f"{count(self._broken, 'row')} of broken JSON, from line {self._first_broken}")

    def _json(self, number: int, text: str, too_long: bool) -> None:
        # A console log's other JSON is what it sent and received, which may be anyone's text.
        in_console = self._console.in_record and not self._console.expects_body
        if in_console and '"call_type"' not in text and '"level"' not in text:
            return
        if too_long:
            if len(self._log.unread) < 3 and not in_console:
                self._log.skipped(f"line {number} is longer than {LONGEST_LINE // MIB} MiB")
            return
        value = parse_json(text.rstrip(CUT + ", \t"))
        if value is None and text.startswith("{'"):  # a row that was printed, not dumped
            value = None if in_console or text.endswith(CUT) else salvage(text)
        if value is None and _TRAILING_COMMA.search(text):
            value = parse_json(_TRAILING_COMMA.sub("", text).removesuffix(CUT))
        if value is None and text.endswith(CUT):
            self._log.remarks.append(f"the last record, at line {number}, is cut short")
            self._tools_in_cut_row(number, salvage(text + '"'))
            if mentions_rejection(text):  # the string that the cut left open may still have the name
                value = {"level": "ERROR"} | salvage(text + '"')
        elif value is None and not in_console:
            self._broken, self._first_broken = self._broken + 1, self._first_broken or number
        for row in value if isinstance(value, list) else [value]:
            if isinstance(row, dict):
                self._row(number, row, in_console)

    def _tools_in_cut_row(self, number: int, row: dict[str, Any]) -> None:
        """Only its tools count: its outcome is lost, and its model's name may be cut too."""
        apart = GatewayLog(self._log.path)
        Dispatch(apart, apart)._row(number, row, in_console=False)
        if tools := apart.tools():
            self._log.offer(tools, number)

    def _row(self, number: int, row: dict[str, Any], in_console: bool) -> None:
        try:
            self._hand_over(number, row, in_console)
        except RecursionError:  # the parser goes a few levels deeper than `str` does
            self._log.skipped("a row is nested too deeply")

    def _hand_over(self, number: int, row: dict[str, Any], in_console: bool) -> None:
        if self._console.expects_body and "level" not in row:
            self._console.body(number, row)
        elif isinstance(page := row.get("data"), list) and "model" not in row and not in_console:
            for item in page:  # an export from an API
                if isinstance(item, dict) and not self._payloads.row(number, item):
                    self._generic.row(number, item)
        elif not (self._payloads.row(number, row) or self._console.row(number, row) or in_console):
            self._generic.row(number, row)
