"""A campaign of random walks. Put your own work in walk, and its parameters in config.yaml."""

import random

import farmrun


def walk(steps: int, right: float) -> dict[str, int]:
    """Parameters arrive by name, and the result's keys become columns. right is the chance of a step to the right."""
    if not 0 <= right <= 1:
        raise farmrun.Permanent("right must be from 0 to 1")  # any other exception is retried
    x = returns = 0
    for _ in range(steps):
        # The same numbers for this task, wherever and whenever it runs. With NumPy, use farmrun.rng().
        x += 1 if random.random() < right else -1
        if x == 0:
            returns += 1
    return {"distance": abs(x), "returns": returns}
