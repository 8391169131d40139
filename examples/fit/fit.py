"""How well does a noisy decay curve tell its lifetime? Each task draws one curve, and fits it with SciPy.

    farmrun configs/fit.yaml
"""

from typing import NamedTuple

import numpy
from scipy.optimize import curve_fit

import farmrun

AMPLITUDE, BACKGROUND = 1.0, 0.2
TIMES = numpy.linspace(0, 10, 100)  # made once for each slot, when it imports this file


class Fit(NamedTuple):
    """Each field is a column."""

    estimate: float  # of the lifetime
    sigma: float  # the estimate's standard error
    chi2: float  # for each degree of freedom
    covariance: numpy.ndarray  # of amplitude, lifetime and background: a 3 by 3 array


def decay(t: numpy.ndarray, amplitude: float, lifetime: float, background: float) -> numpy.ndarray:
    return amplitude * numpy.exp(-t / lifetime) + background


def fit(lifetime: float, noise: float) -> Fit:
    signal = farmrun.rng().normal(decay(TIMES, AMPLITUDE, lifetime, BACKGROUND), noise)
    try:
        best, covariance = curve_fit(decay, TIMES, signal, p0=[signal[0], 1.5, 0],
                                     sigma=numpy.full_like(TIMES, noise), absolute_sigma=True)
    except RuntimeError as error:  # a retry would draw the same curve
        raise farmrun.Permanent(f"the fit did not converge: {error}") from error
    residuals = (signal - decay(TIMES, *best)) / noise
    return Fit(best[1], numpy.sqrt(covariance[1, 1]), (residuals ** 2).sum() / (len(TIMES) - len(best)), covariance)
