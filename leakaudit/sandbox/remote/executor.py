"""A harness's own `exec`, which returns a bounded text once its command has ended.

A longer output waits in a pipe that a sleeping process holds open, and each call takes a piece of it through
/proc. So no file is written, and gzip's checksum shows a piece that was lost.
"""

import asyncio
import base64
import binascii
import concurrent.futures
import contextlib
import contextvars
import inspect
import io
import itertools
import threading
from collections.abc import Awaitable, Callable, Generator
from typing import Any

from leakaudit.core import limits
from leakaudit.core.errors import InputError, Unreadable
from leakaudit.core.streams import Generated, Inflater, chunks
from leakaudit.core.text import shortened
from leakaudit.sandbox.remote.session import Remote, new_mark

_BLOCK = 16 * limits.KIB
_SMALLEST_OUTPUT = 64 * limits.KIB
_HOLDING_SECONDS = 3600  # after which nothing is left in the sandbox, even if this process is killed
# Without `fullblock` a piece may be shorter, but loses nothing.
_PRELUDE = f"""[ -c /dev/null ] || {{ echo "the sandbox has no /dev/null"; exit; }}
for program in base64 dd gzip sleep; do
  command -v $program >/dev/null || {{ echo "the sandbox has no $program"; exit; }}
done
exec 2>/dev/null </dev/null
piece() {{
  if dd iflag=fullblock </dev/null; then set -- "$1" iflag=fullblock; fi
  dd bs={_BLOCK} count="$1" $2
}}
"""


class Executor(Remote):
    """A sandbox that is reached through a function, for `scan` and `preflight`.

    `run(argv)` runs a command there as the agent, and returns its output or an object with a `stdout`. It may
    be `async`: then make the executor in the event loop, and audit in another thread. No call prints more
    than `max_output` characters, and one that takes more than `timeout` seconds makes the audit incomplete.
    """

    def __init__(
        self,
        run: Callable[[list[str]], Any],
        *,
        name: str = "sandbox",
        max_output: int = 8 * limits.MIB,
        timeout: float = 120,
    ) -> None:
        if not callable(run):
            raise InputError("an executor needs a function that runs a command in the sandbox")
        if max_output < _SMALLEST_OUTPUT or not timeout > 0:
            raise InputError(f"an executor needs a max_output of {_SMALLEST_OUTPUT:,} or more, and a timeout")
        self.name = name
        self._run = run
        self._timeout = timeout
        # Base64 and its line ends add more than a third.
        self._blocks = max_output * 2 // 3 // _BLOCK
        self._loop = _running_loop()
        self._context = contextvars.copy_context()

    def output(self, script: str) -> Generator[bytes, None, None]:
        packed = f"(\n{script}\n) | gzip -1"
        # Most scripts print little, and need only one call.
        inflater = Inflater(io.BytesIO(self._piece(f"{packed} | piece {min(self._blocks, 16)}")), "gzip")
        printed = inflater.read(limits.REMOTE_LISTING)
        if not inflater.damage and len(printed) < limits.REMOTE_LISTING:
            yield printed
            return
        with contextlib.closing(self._pieces(packed)) as pieces:
            inflater = Inflater(Generated(pieces), "gzip")
            for chunk in chunks(inflater):
                if inflater.damage:
                    raise Unreadable("a part of the command's output was lost")
                yield chunk

    def _pieces(self, pipeline: str) -> Generator[bytes, None, None]:
        start = f"{pipeline} | sleep {_HOLDING_SECONDS} >/dev/null & echo $!; exec >/dev/null; wait"
        holder = self._text(f'echo "$( ( {start} ) & )"').strip()
        if not holder.isdigit():
            raise Unreadable("the sandbox could not start a command in the background")
        try:
            for number in itertools.count():
                if piece := self._piece(f"piece {self._blocks} </proc/{holder}/fd/0"):
                    yield piece
                elif number:
                    return
                else:
                    raise Unreadable("the sandbox has no /proc, or ends commands in the background")
        finally:
            with contextlib.suppress(Unreadable):
                self._text(f"kill {holder}")

    def _piece(self, pipeline: str) -> bytes:
        try:
            return base64.b64decode(self._text(f"{pipeline} | base64"))
        except (binascii.Error, ValueError) as error:
            raise Unreadable("other text is mixed into the command's output") from error

    def _text(self, script: str) -> str:
        """Return what a script prints, without what the harness adds to it."""
        mark = new_mark()
        result = self._call(["sh", "-c", f"{_PRELUDE}printf '%s<' {mark}\n{script}\nprintf '>%s' {mark}"])
        printed = _as_text(getattr(result, "stdout", result))
        _, start, rest = printed.partition(f"{mark}<")
        text, end, _ = rest.partition(f">{mark}")
        if start and end:
            return text
        if start or f">{mark}" in printed:
            raise Unreadable("the executor's output is cut short: is max_output above the harness's limit?")
        complaint = (_as_text(getattr(result, "stderr", "")) or printed).strip().rpartition("\n")[2]
        raise Unreadable(f"the executor did not run its command: {shortened(complaint, 200) or 'no output'}")

    def _call(self, argv: list[str]) -> Any:
        """Call `run` in a thread of its own, which is left behind if it never returns."""
        outcome: concurrent.futures.Future[Any] = concurrent.futures.Future()
        is_in_loop = self._loop is not None and _running_loop() is self._loop

        def call() -> None:
            try:
                result = self._run(argv)
                outcome.set_result(
                    self._awaited(result, is_in_loop) if inspect.isawaitable(result) else result
                )
            except BaseException as error:  # a cancellation too
                outcome.set_exception(error)

        threading.Thread(target=self._context.copy().run, args=(call,), daemon=True).start()
        if not concurrent.futures.wait([outcome], self._timeout).done:
            raise Unreadable(f"the executor did not return within {self._timeout:g} s")
        error = outcome.exception()
        if isinstance(error, InputError):
            raise error
        if error:
            # Its message may hold the command's output, and so the answer.
            raise Unreadable(f"the executor raised {type(error).__name__}") from error
        return outcome.result()

    def _awaited(self, result: Awaitable[Any], is_in_loop: bool) -> Any:
        if is_in_loop:
            if inspect.iscoroutine(result):
                result.close()
            raise InputError("the audit would block the executor's event loop: use `preflight_async`")
        in_time = asyncio.wait_for(result, self._timeout + 1)
        if self._loop is None:
            return asyncio.run(in_time)
        return asyncio.run_coroutine_threadsafe(in_time, self._loop).result()


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def _as_text(output: object) -> str:
    return output.decode(errors="replace") if isinstance(output, bytes) else str(output or "")
