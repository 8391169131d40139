"""The Python tasks that import nothing before they run."""

from typing import Any


def noop(i: int) -> int:
    return 2 * i + 1


def walk(i: int) -> Any:
    """As in bench/walks."""
    import farmrun
    steps = farmrun.rng().random(1000) - 0.5
    steps[0] = i
    return {"walk": steps.cumsum()}
