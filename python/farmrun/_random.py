"""A task's random streams. Stored results depend on how they are seeded, so that never changes."""

from __future__ import annotations

import importlib.machinery
import os
import struct
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any, Callable, Sequence

from . import _task

if TYPE_CHECKING:
    import numpy

_process = os.getpid()
_words = struct.Struct("<4I").unpack


def rng() -> numpy.random.Generator:
    """Return the task's generator, which the campaign's seed and the task's identity set.

    Each call within an attempt returns the same one. Outside a campaign, as in a test that calls the
    function directly, each call returns a new generator with a random seed.
    """
    import numpy.random
    if not _task.setup():
        return numpy.random.default_rng()
    task = _task.running
    if task is None or os.getpid() != _process:  # several tasks or processes would draw the same numbers
        raise RuntimeError("call farmrun.rng() inside the task's function; give each process that it starts "
                           "a seed of its own, from farmrun.rng().integers(2**63)")
    if task._rng is None:
        task._rng = numpy.random.Generator(numpy.random.PCG64(int.from_bytes(task._stream, "little")))
    generator: numpy.random.Generator = task._rng
    return generator


def _seed_random(module: Any, stream: bytes) -> None:
    module.seed(int.from_bytes(stream, "little"))


def _seed_numpy(module: Any, stream: bytes) -> None:
    module.seed((*_words(stream), 1))  # both are the Mersenne Twister, so their keys must differ


_Seed = Callable[[Any, bytes], None]
_SEEDS: dict[str, _Seed] = {"random": _seed_random, "numpy.random": _seed_numpy}


class Seeder:
    """Seeds the global generators that are loaded.

    It is an import hook too, since a task may be the first to import one: NumPy loads numpy.random on first use.
    """

    def __init__(self, seed: int) -> None:
        self.loaded = [(seed, sys.modules[name]) for name, seed in _SEEDS.items() if name in sys.modules]
        self.seed(seed.to_bytes(16, "little", signed=True))  # for what a module draws as it is imported
        sys.meta_path.insert(0, self)

    def seed(self, stream: bytes) -> None:
        self.stream = stream
        for seed, module in self.loaded:
            seed(module, stream)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name in _SEEDS else None
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_seed(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == name and hasattr(module, "seed"):
                self.loaded.append((_SEEDS[name], module))
                _SEEDS[name](module, self.stream)

        spec.loader.exec_module = execute_and_seed
        return spec
