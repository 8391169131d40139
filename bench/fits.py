"""The SciPy task, which farmrun and futures.py both run. Neither times the import."""

from typing import Any

import numpy
from scipy.optimize import curve_fit


def wave(t: Any, height: float, decay: float, frequency: float) -> Any:
    return height * numpy.exp(-decay * t) * numpy.cos(frequency * t)


def fit(i: int) -> int:
    """Fit a damped wave to noisy data, and return its amplitude, which is 2i + 1."""
    t = numpy.linspace(0, 5, 1000)
    data = wave(t, 2 * i + 1, 0.5, 3) + numpy.random.default_rng(i).normal(0, 0.01, t.size)
    return round(float(curve_fit(wave, t, data, p0=(i, 1, 2.5))[0][0]))
