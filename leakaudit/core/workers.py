"""Use the other cores. Forked workers inherit the compiled patterns and the open files."""

import gc
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TypeVar

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")
_MOST_WORKERS = 8


def run_forked(
    work: Callable[[_Task], _Result], tasks: Sequence[_Task], *, parallel: bool
) -> Generator[tuple[_Task, _Result], None, None]:
    """Each task with its result, as they finish. A failure of one is raised here, and ends the rest."""
    if parallel and len(tasks) > 1:
        from leakaudit.core import pool

        if pool.can_fork() and pool.cores() > 1:

            def attempt(task: _Task) -> Iterator[_Result | Exception]:
                try:
                    yield work(task)
                except Exception as error:
                    yield error

            with closing(pool.spread(attempt, tasks, min(pool.cores(), _MOST_WORKERS), forks=True)) as ended:
                for task, result in ended:
                    if isinstance(result, pool.Lost):
                        raise ChildProcessError(result.cause)
                    if isinstance(result, Exception):
                        raise result
                    yield task, result
            return
    yield from ((task, work(task)) for task in tasks)


@contextmanager
def in_background(work: Callable[[_Task], _Result], tasks: Sequence[_Task]) -> Iterator[list[_Result]]:
    """A thread works while the block runs. The results are whole after it, and a failure does not wait."""
    results: list[_Result] = []
    errors: list[Exception] = []

    def perform() -> None:
        try:
            results.extend(map(work, tasks))
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=perform, daemon=True)
    thread.start()
    yield results
    thread.join()
    if errors:
        raise errors[0]


@contextmanager
def without_collector() -> Iterator[None]:
    """For work that makes many objects and no cycles, where looking for them can double the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
