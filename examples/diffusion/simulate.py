"""The first stage of configs/diffusion.yaml: a particle in Brownian motion, with a mobility of 1."""

import math
import random

import farmrun


def simulate(T: float, dt: float, steps: int) -> dict[str, float]:
    """Write the particle's position after each step to the file trajectory."""
    x = 0.0
    with open(farmrun.task().out / "trajectory", "w") as trajectory:
        for _ in range(steps):
            x += random.gauss(0, math.sqrt(2 * T * dt))  # farmrun seeds it for each task
            print(x, file=trajectory)
    return {"end": x}
