"""A session's profile, from its making to end_profiling()."""

from __future__ import annotations

import datetime
import os
import time
import warnings
import weakref

from . import _core
from ._errors import Error


class Profile:
    """One that is never ended is written when it is dropped, or at exit, as ONNX Runtime's is."""

    def __init__(self, prefix: str, provider: str) -> None:
        self.start_time_ns = time.time_ns()
        self.timeline = _core.Timeline(provider)
        self._prefix = prefix
        self._claim_file()

    def end(self) -> str:
        """Writes it, and returns the path. A forked child gets a file of its own."""
        if self._owner != os.getpid():
            self._claim_file()
        self._write()
        return self._path

    def _claim_file(self) -> None:
        self._path = _reserve(self._prefix)
        self._owner = os.getpid()
        self._write = weakref.finalize(
            self, _write, self.timeline, os.path.abspath(self._path), self._owner
        )


def _reserve(prefix: str) -> str:
    """Makes the file now, so that a bad prefix shows before any run, and no two share a name."""
    moment = datetime.datetime.now()
    while True:
        path = f"{prefix}_{moment:%Y-%m-%d_%H-%M-%S}_{moment.microsecond // 1000:03}.json"
        try:
            with open(path, "x") as file:
                file.write("[]\n")
            return path
        except FileExistsError:
            moment += datetime.timedelta(milliseconds=1)
        except OSError as error:
            raise Error(f"cannot write the profile {path!r}: {error.strerror}") from None


def _write(timeline: _core.Timeline, path: str, owner: int) -> None:
    if os.getpid() != owner:  # A forked child must not write over its parent's.
        return
    timeline.save(os.fsencode(path))
    if timeline.is_cut_short():
        warnings.warn(f"the profile {path!r} has only the first million events", stacklevel=1)
