"""The threads behind run_async()."""

from __future__ import annotations

import functools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from typing import Any, TypeAlias

Callback: TypeAlias = Callable[[list[Any], Any, str], object]


class _Pool:
    """Its threads end when no work is left, so nothing need shut it down. ThreadPoolExecutor is
    shut down when the main thread returns, though others may still be serving."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: deque[Callable[[], None]] = deque()
        self._vacancies = min(32, (os.cpu_count() or 1) + 4)

    def submit(self, job: Callable[[], None]) -> None:
        with self._lock:
            if self._vacancies:
                threading.Thread(target=self._work, name="onnxrun", daemon=False).start()
                self._vacancies -= 1
            self._waiting.append(job)

    def _work(self) -> None:
        while job := self._take():
            job()

    def _take(self) -> Callable[[], None] | None:
        with self._lock:
            if self._waiting:
                return self._waiting.popleft()
            self._vacancies += 1
            return None


def start(run: Callable[[], list[Any]], callback: Callback, user_data: Any) -> None:
    _pool(os.getpid()).submit(functools.partial(_finish, run, callback, user_data))


@functools.cache
def _pool(process: int) -> _Pool:
    """A forked child has none of its parent's threads."""
    return _Pool()


def _finish(run: Callable[[], list[Any]], callback: Callback, user_data: Any) -> None:
    try:
        results, failure = run(), ""
    except BaseException as error:
        results, failure = [], str(error) or type(error).__name__
    try:
        callback(results, user_data, failure)
    except BaseException:  # The thread has other runs to finish.
        sys.excepthook(*sys.exc_info())
