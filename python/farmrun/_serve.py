"""The loop of a slot's interpreter. internal/task/python is the other end, and describes the frames."""

from __future__ import annotations

import faulthandler
import io
import os
import signal
import struct
import sys
from typing import Any, Callable, TextIO

from . import _function, _random, _sources, _task, _values

_TASK = struct.Struct("<I16s16sqIIq")  # the parameters' size, then the arguments of Task
_ANSWER = struct.Struct("<IBB")  # the value's size, the status, the folders that were made
_DONE, _FAILED, _PERMANENT, _UNFINISHED, _SETUP = range(5)


def main() -> None:
    def path(name: str) -> str:
        return os.path.join(_task.SLOT_FOLDER, name)

    setup = _task.setup()
    tasks, answers = open(path("input"), "rb"), open(path("output"), "wb", buffering=0)
    _prepare(os.open(path("stack"), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600))
    seeder = _random.Seeder(setup["seed"])
    try:
        function, unused = _function.load(setup["module"], setup["function"], setup["params"], setup["inherited"])
    except _function.Mistake as mistake:
        _send(answers, *_failure(_SETUP, str(mistake)))
        return
    frame = bytearray(_ANSWER.size)
    _values.encode(frame, _sources.imported() if setup["checking"] else [])
    _send(answers, _DONE, frame)
    names, process, folder = setup["params"], os.getpid(), os.open(".", os.O_RDONLY)
    stdout, stderr = sys.stdout, sys.stderr
    while header := tasks.read(_TASK.size):
        size, *identity = _TASK.unpack(header)
        params = dict(zip(names, _values.decode(tasks.read(size))[0]))
        for name in unused:
            del params[name]
        _task.made[0] = 0
        _task.running = _task.Task(*identity)
        seeder.seed(_task.running._stream)
        status, frame = _attempt(function, params)
        if os.getpid() != process:  # the task has forked, and its child has come back here
            os._exit(0 if status == _DONE else 1)
        sys.stdout, sys.stderr = stdout, stderr = _flush(sys.stdout, stdout, 1), _flush(sys.stderr, stderr, 2)
        os.fchdir(folder)
        _send(answers, status, frame)


def _prepare(stack: int) -> None:
    """Make a signal or a crash end the process, and leave in a file where the task was."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    faulthandler.enable(stack, all_threads=False)
    faulthandler.register(signal.SIGTERM, stack, all_threads=False, chain=True)

    def forget() -> None:
        faulthandler.unregister(signal.SIGTERM)

    os.register_at_fork(after_in_child=forget)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")


def _flush(stream: TextIO, original: TextIO, descriptor: int) -> TextIO:
    """Flush a stream that a task may have replaced or closed, and return the one for the next task."""
    try:
        stream.flush()
    except (ValueError, AttributeError):
        pass
    if getattr(original, "closed", False):
        return open(descriptor, "w", buffering=1, errors="backslashreplace", closefd=False)
    return original


def _attempt(function: Callable[..., Any], params: dict[str, Any]) -> tuple[int, bytearray]:
    try:
        result = function(**params)
        columns = {} if result is None else _values.fields(result)
        frame = bytearray(_ANSWER.size)
        if columns is not None and "_out" in columns:
            return _failure(_PERMANENT, "the result has the key '_out', which names the task's folder; rename it")
        _values.encode_map(frame, {"result": result} if columns is None else columns)
        return _DONE, frame
    except _values.Unstorable as error:
        if columns is None:
            error.path.pop()
        return _failure(_PERMANENT, str(error))
    except _task.SetupError as error:
        return _failure(_SETUP, str(error))
    except _task.Unfinished:
        return _failure(_UNFINISHED, "")
    except BaseException as error:
        status = _PERMANENT if isinstance(error, _task.Permanent) else _FAILED
        return _failure(status, _function.summary(error) + _function.where(error), _function.user_traceback(error))


def _failure(status: int, message: str, details: str = "") -> tuple[int, bytearray]:
    frame = bytearray(_ANSWER.size)
    _values.encode(frame, [message[:1 << 16], details[-(1 << 16):]])
    return status, frame


def _send(answers: io.RawIOBase, status: int, frame: bytearray) -> None:
    _ANSWER.pack_into(frame, 0, min(len(frame) - _ANSWER.size, 0xFFFFFFFF), status, _task.made[0])
    sent = answers.write(frame) or 0
    while sent < len(frame):  # a signal came between
        sent += answers.write(memoryview(frame)[sent:]) or 0
