"""The progress bar on a terminal's standard error."""

import time
from typing import TYPE_CHECKING

from leakaudit.core.progress import Progress

if TYPE_CHECKING:
    import rich.progress

_QUIET_SECONDS = 0.5


class ProgressBar(Progress):
    """Appears once the work has lasted a while. It has no thread, since the sweep forks."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _QUIET_SECONDS
        self._bar: rich.progress.Progress | None = None
        self._name = ""
        self._total: int | None = None
        self._done = 0

    def stage(self, name: str, total: int | None = None) -> None:
        self._name, self._total, self._done = name, total, 0
        if self._bar:
            self._due = 0
        self.advance(0)

    def advance(self, units: int) -> None:
        self._done += units
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + 0.1
        if self._bar is None:
            import rich.console
            import rich.progress

            columns = rich.progress.Progress.get_default_columns()[:3]  # without the time estimate
            console = rich.console.Console(stderr=True)
            self._bar = rich.progress.Progress(*columns, console=console, transient=True, auto_refresh=False)
            self._bar.start()
        for task in self._bar.task_ids:
            self._bar.remove_task(task)
        self._bar.add_task(self._name, total=self._total, completed=self._done)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
