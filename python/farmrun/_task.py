"""What a task can know of itself and of its campaign."""

from __future__ import annotations

import functools
import mmap
import os
from typing import TYPE_CHECKING, Any

from . import _values

if TYPE_CHECKING:
    from pathlib import Path

# farmrun gives each slot a folder with a copy of this package, its two pipes and its setup.
SLOT_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))

OUT, SCRATCH, CHECKPOINT = 1, 2, 4
# The folders that the running task has made. The processes that it forks share this memory.
made = mmap.mmap(-1, 1)
running: Task | None = None


class Permanent(Exception):
    """Raise it to fail a task with no retry."""

    __module__ = "farmrun"


class Unfinished(Exception):
    """Raise it to go on later from what is in task().checkpoint. It costs no attempt."""

    __module__ = "farmrun"


class SetupError(OSError):
    """A fault of the host, and of no task."""


@functools.lru_cache(maxsize=None)
def setup() -> dict[str, Any]:
    """Return what internal/task/python has written for this slot, and nothing outside a campaign."""
    try:
        with open(os.path.join(SLOT_FOLDER, "farmrun.setup"), "rb") as file:
            entries: dict[str, Any] = _values.decode(file.read())[0]
            return entries
    except FileNotFoundError:
        return {}


class Task:
    """One attempt at a task. A result that depends on attempt, rank or slot cannot be reproduced."""

    __slots__ = ("_id", "_stream", "_from", "_rng", "seed", "replicate", "attempt")

    def __init__(self, id: bytes, stream: bytes, replicate: int, seed: int, attempt: int, origin: int) -> None:
        self._id, self._stream, self._from = id, stream, origin
        self._rng: Any = None
        self.seed = seed
        """A number below 2**31, for a library that takes a seed. Prefer farmrun.rng()."""
        self.replicate = replicate
        """From 0."""
        self.attempt = attempt
        """From 1."""

    @property
    def id(self) -> str:
        """The task's identity, as in the column _id."""
        text = self._id.hex()
        return "-".join((text[:8], text[8:12], text[12:16], text[16:20], text[20:]))

    @property
    def rank(self) -> int:
        """The worker's, from 1."""
        return int(setup()["rank"])

    @property
    def slot(self) -> int:
        """Within the rank, from 0."""
        return int(setup()["slot"])

    @property
    def out(self) -> Path:
        """A folder for files to keep. Once the task has succeeded, it moves to the place in the column _out."""
        return self._folder(OUT, "out", 0o777)

    @property
    def scratch(self) -> Path:
        """An empty folder on this host, which goes when the attempt ends."""
        return self._folder(SCRATCH, "scratch", 0o700)

    @property
    def checkpoint(self) -> Path:
        """A folder that outlives attempts and runs, and goes when the task succeeds or is forgotten."""
        return self._folder(CHECKPOINT, "checkpoint", 0o777)

    def _folder(self, which: int, name: str, mode: int) -> Path:
        from pathlib import Path
        path = Path(self.id.join(setup()[name]))
        if which == CHECKPOINT and self._from:  # as folder.Layout.CheckpointFor has it
            path /= f"from-{self._from}"
        if not made[0] & which:
            try:
                path.mkdir(mode, parents=which != SCRATCH, exist_ok=True)
            except OSError as error:
                remedy = "set TMPDIR to a folder on this host" if which == SCRATCH else "it must be writable"
                raise SetupError(f"cannot make farmrun.task().{name}: {error}; {remedy}") from None
            made[0] |= which
        return path


def task() -> Task:
    """Return the running task."""
    if running is None:
        raise RuntimeError("no task is running here; call farmrun.task() inside the task's function, "
                           "and pass what they need to the processes that it starts")
    return running


@functools.lru_cache(maxsize=None)
def shared(name: str) -> memoryview:
    """Return a file of the config's `shared`, read-only. All the slots of a host share its memory."""
    paths = setup().get("shared", {})
    if name not in paths:
        raise LookupError(f"there is no shared file {name!r}; the config's `shared` has: {', '.join(paths) or 'none'}")
    with open(paths[name], "rb") as file:
        if os.fstat(file.fileno()).st_size == 0:  # which cannot be mapped
            return memoryview(b"")
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
