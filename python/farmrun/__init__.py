"""Run a Python function for every point of a sweep, and get each result exactly once.

Inside a task: rng(), task(), shared(), Permanent and Unfinished.
In a script or a notebook: run() and load().
"""

from ._campaign import Error, load, run
from ._random import rng
from ._task import Permanent, Task, Unfinished, shared, task

__all__ = ["Error", "Permanent", "Task", "Unfinished", "load", "rng", "run", "shared", "task"]
