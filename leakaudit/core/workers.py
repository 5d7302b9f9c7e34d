"""Use the other cores. Forked workers inherit the compiled patterns and the open files.

`multiprocessing` is imported where it is used, since a small scan forks nothing.
"""

import contextlib
import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from leakaudit.core.cleanup import ENDING_SIGNALS, no_room, uninterrupted

if TYPE_CHECKING:
    from multiprocessing.connection import Connection
    from multiprocessing.process import BaseProcess

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MOST_WORKERS = 8
_SECONDS_TO_END = 5
_PR_SET_PDEATHSIG = 1

# A fork closes these, or no one would see the other end die.
_connections: set["Connection"] = set()
_filters = threading.RLock()


@dataclass(frozen=True)
class Lost:
    """The last result of an item whose work did not end as it should."""

    cause: str


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1


def can_fork() -> bool:
    import multiprocessing

    is_alone = threading.active_count() == 1
    return sys.platform == "linux" and is_alone and not multiprocessing.current_process().daemon


def run_forked(
    work: Callable[[_Item], _Result], items: Sequence[_Item], *, parallel: bool
) -> Generator[tuple[_Item, _Result], None, None]:
    """Yield each item with its result, as they finish. A failure of one is raised here, and ends the rest."""
    if not (parallel and len(items) > 1 and cores() > 1 and can_fork()):
        yield from ((item, work(item)) for item in items)
        return

    def attempt(item: _Item) -> Iterator[_Result | Exception]:
        try:
            yield work(item)
        except Exception as error:
            yield error

    with contextlib.closing(spread(attempt, items, min(cores(), _MOST_WORKERS), forks=True)) as ended:
        for item, result in ended:
            if isinstance(result, Lost):
                raise ChildProcessError(result.cause)
            if isinstance(result, Exception):
                raise result
            yield item, result


def spread(
    work: Callable[[_Item], Iterable[_Result]], items: Sequence[_Item], count: int, *, forks: bool = False
) -> Generator[tuple[_Item, _Result | Lost], None, None]:
    """Yield each result with its item, as they come from `count` workers. A worker's death costs one item.

    `forks` lets the work have workers of its own. Where forking is not safe, the items run here in turn.
    """
    if not can_fork():
        yield from ((item, result) for item in items for result in guarded(work, item))
        return
    from multiprocessing.connection import wait

    pending = list(reversed(range(len(items))))
    workers: dict[Connection, BaseProcess] = {}
    busy: dict[Connection, int] = {}
    try:
        while pending or busy:
            while pending and len(busy) < count:
                pipe = next((pipe for pipe in workers if pipe not in busy), None)
                if pipe is None:
                    with uninterrupted():  # a new worker has our handlers until it sets its own
                        pipe, worker = _start(work, items, forks)
                        workers[pipe] = worker
                busy[pipe] = pending.pop()
                _tell(pipe, busy[pipe])
            ready = wait(list(busy))
            for pipe in [pipe for pipe in busy if pipe in ready]:
                try:
                    message = pipe.recv()
                except (EOFError, OSError):
                    yield items[busy.pop(pipe)], Lost(_end(pipe, workers.pop(pipe)))
                    continue
                if message:
                    yield items[busy[pipe]], message[0]
                else:
                    del busy[pipe]
    finally:
        with uninterrupted():
            for pipe, worker in workers.items():
                _tell(pipe, None)
                if pipe in busy:
                    worker.terminate()
            for pipe, worker in workers.items():
                _end(pipe, worker)


def guarded(work: Callable[[_Item], Iterable[_Result]], item: _Item) -> Iterator[_Result | Lost]:
    """Yield the results of the work on an item, and then `Lost` if it raises."""
    try:
        yield from work(item)
    except Exception as error:
        yield Lost(no_room(error) or f"{type(error).__name__}: {error}")


def describe_exit(status: int | None) -> str:
    """Return in words how a worker with this exit status ended."""
    if status == -signal.SIGKILL:
        return f"its worker was killed by signal {signal.SIGKILL:d}, perhaps for memory"
    if status is not None and status < 0:
        return f"its worker was killed by signal {-status}"
    return f"its worker ended with status {status}"


@contextlib.contextmanager
def in_background(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> Iterator[list[_Result]]:
    """Yield a list that a thread fills while the block runs. A failure of the block does not wait for it."""
    results: list[_Result] = []
    errors: list[Exception] = []

    def perform() -> None:
        try:
            results.extend(map(work, items))
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=perform, daemon=True)
    thread.start()
    yield results
    thread.join()
    if errors:
        raise errors[0]


@contextlib.contextmanager
def without_collector() -> Iterator[None]:
    """Turn the garbage collector off, which can halve the time of work that makes many objects."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextlib.contextmanager
def without_warnings() -> Iterator[None]:
    """Ignore warnings. The filters are the process's, so two threads could leave them off for good."""
    with _filters, warnings.catch_warnings(action="ignore"):
        yield


def _start(
    work: Callable[[Any], Iterable[Any]], items: Sequence[Any], forks: bool
) -> tuple["Connection", "BaseProcess"]:
    import multiprocessing

    ours, theirs = multiprocessing.Pipe()
    _connections.add(ours)
    context = multiprocessing.get_context("fork")
    worker = context.Process(target=_serve, args=(theirs, work, items), daemon=not forks)
    worker.start()
    theirs.close()
    return ours, worker


def _serve(pipe: "Connection", work: Callable[[Any], Iterable[Any]], items: Sequence[Any]) -> None:
    gc.freeze()  # collections would copy every inherited page
    while _connections:
        _connections.pop().close()
    _connections.add(pipe)
    _end_with_the_parent()
    try:
        while (number := pipe.recv()) is not None:
            for result in guarded(work, items[number]):
                pipe.send((result,))
            pipe.send(())
    except (EOFError, OSError):
        pass  # the parent is gone


def _end_with_the_parent() -> None:
    """The parent gets the terminal's signals and ends its workers. If it is killed, the kernel does."""
    signal.set_wakeup_fd(-1)  # or the parent's event loop would take a worker's signals for its own
    for number in ENDING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with contextlib.suppress(ImportError, OSError):
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def _tell(pipe: "Connection", message: int | None) -> None:
    try:
        pipe.send(message)
    except OSError:
        return  # the next read shows that the worker is dead


def _end(pipe: "Connection", worker: "BaseProcess") -> str:
    _connections.discard(pipe)
    pipe.close()
    worker.join(_SECONDS_TO_END)
    worker.kill()
    worker.join()
    return describe_exit(worker.exitcode)
