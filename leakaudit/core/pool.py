"""A pool of forked workers that streams its results, and in which a death costs one item."""

import contextlib
import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from leakaudit.core.cleanup import ENDING_SIGNALS, no_room, uninterrupted

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_SECONDS_TO_END = 5
_PR_SET_PDEATHSIG = 1

# A fork closes these, or no one would see the other end die.
_connections: set[Connection] = set()


@dataclass(frozen=True)
class Lost:
    """The last result of an item whose work did not end as it should."""

    cause: str


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1


def can_fork() -> bool:
    is_alone = threading.active_count() == 1
    return sys.platform == "linux" and is_alone and not multiprocessing.current_process().daemon


def spread(
    work: Callable[[_Item], Iterable[_Result]], items: Sequence[_Item], count: int, *, forks: bool = False
) -> Generator[tuple[_Item, _Result | Lost], None, None]:
    """Each result with its item, as they come. `forks` lets the work have workers of its own.

    Where forking is not safe, the items run here in turn.
    """
    if not can_fork():
        yield from ((item, result) for item in items for result in guarded(work, item))
        return
    pending = list(reversed(range(len(items))))
    workers: dict[Connection, BaseProcess] = {}
    busy: dict[Connection, int] = {}
    try:
        while pending or busy:
            while pending and len(busy) < count:
                line = next((line for line in workers if line not in busy), None)
                if line is None:
                    with uninterrupted():  # a new worker has our handlers until it sets its own
                        line, worker = _start(work, items, forks)
                        workers[line] = worker
                busy[line] = pending.pop()
                _tell(line, busy[line])
            ready = wait(list(busy))
            for line in [line for line in busy if line in ready]:
                try:
                    message = line.recv()
                except (EOFError, OSError):
                    yield items[busy.pop(line)], Lost(_end(line, workers.pop(line)))
                    continue
                if message:
                    yield items[busy[line]], message[0]
                else:
                    del busy[line]
    finally:
        with uninterrupted():
            for line, worker in workers.items():
                _tell(line, None)
                if line in busy:
                    worker.terminate()
            for line, worker in workers.items():
                _end(line, worker)


def guarded(work: Callable[[_Item], Iterable[_Result]], item: _Item) -> Iterator[_Result | Lost]:
    try:
        yield from work(item)
    except Exception as error:
        yield Lost(no_room(error) or f"{type(error).__name__}: {error}")


def ending(status: int | None) -> str:
    if status is not None and status < 0:
        return f"its worker was killed by signal {-status}" + ", perhaps for memory" * (status == -9)
    return f"its worker ended with status {status}"


def _start(
    work: Callable[[Any], Iterable[Any]], items: Sequence[Any], forks: bool
) -> tuple[Connection, BaseProcess]:
    ours, theirs = multiprocessing.Pipe()
    _connections.add(ours)
    context = multiprocessing.get_context("fork")
    worker = context.Process(target=_serve, args=(theirs, work, items), daemon=not forks)
    worker.start()
    theirs.close()
    return ours, worker


def _serve(line: Connection, work: Callable[[Any], Iterable[Any]], items: Sequence[Any]) -> None:
    gc.freeze()  # collections would copy every inherited page
    while _connections:
        _connections.pop().close()
    _connections.add(line)
    _end_with_the_parent()
    try:
        while (number := line.recv()) is not None:
            for result in guarded(work, items[number]):
                line.send((result,))
            line.send(())
    except (EOFError, OSError):
        pass  # the parent is gone


def _end_with_the_parent() -> None:
    """The parent gets the terminal's signals and ends its workers. If it is killed, the kernel does."""
    for number in ENDING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with contextlib.suppress(ImportError, OSError):
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def _tell(line: Connection, message: int | None) -> None:
    try:
        line.send(message)
    except OSError:
        return  # the next read shows that the worker is dead


def _end(line: Connection, worker: BaseProcess) -> str:
    _connections.discard(line)
    line.close()
    worker.join(_SECONDS_TO_END)
    worker.kill()
    worker.join()
    return ending(worker.exitcode)
