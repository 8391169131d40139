import collections
import dataclasses
import os
import random
import signal

import numpy

import farmrun

AT_IMPORT = random.random() + numpy.random.random()
GRID = numpy.arange(12.0).reshape(3, 4)
ARRAYS = {
    "bits": numpy.array([0x7FF8000000000123, 1 << 63, 1, 0x7FF << 52], "u8").view("f8"),
    "single": numpy.array([0.1, numpy.nan], "f4"),
    "half": numpy.array([0.1, 65504], "f2"),
    "small": numpy.array([-128, 127], "i1"),
    "large": numpy.array([0, 2**64 - 1], "u8"),
    "flags": numpy.array([[True], [False]]),
    "empty": numpy.zeros(0),
    "hollow": numpy.zeros((2, 0, 3), "i4"),
    "strided": GRID[::2, ::-1],
    "fortran": numpy.asfortranarray(GRID),
    "swapped": GRID.astype(">f8"),
}


def arrays(i):
    if i == 3:
        return {"wave": numpy.array([1j])}
    if i == 4:
        return numpy.zeros(2**26 + 1, "i1")
    return ARRAYS


@dataclasses.dataclass
class Fit:
    slope: float


def forms(form, T, n):
    assert type(T) is float and type(n) is int
    return {
        "dataclass": Fit(T), "tuple": collections.namedtuple("Pair", "low high")(n, numpy.int32(2)),
        "scalar": numpy.float32(0.5), "none": None, "dict": {"list": [1, "é"], "flag": numpy.bool_(True)},
    }[form]


def draw(i):
    if i % 40 == 0 and farmrun.task().attempt == 1 and os.path.exists("crash"):
        random.random()
        os.kill(os.getpid(), signal.SIGKILL)
    if i == 150 and os.path.exists("hold"):
        open("held", "w").close()
        signal.pause()
    return {"own": farmrun.rng().random(2), "plain": random.random(), "legacy": numpy.random.random(),
            "order": "".join(set("abcdefgh")), "seed": farmrun.task().seed, "shared": AT_IMPORT}
