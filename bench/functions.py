"""The Python tasks that import nothing before they run."""

from typing import Any


def noop(i: int) -> int:
    return 2 * i + 1


def simulate(i: int, temperature: float, model: str, replicate: int) -> tuple[Any, ...]:
    """As in bench/tasks."""
    e = i + temperature + replicate
    return e, e / 3, e / 5, e / 7, e / 9, e / 11, e / 13, e / 15, model + " converged"


def walk(i: int) -> Any:
    """As in bench/walks."""
    import farmrun
    steps = farmrun.rng().random(1000) - 0.5
    steps[0] = i
    return {"walk": steps.cumsum()}
