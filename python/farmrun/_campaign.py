"""Campaigns from a script or a notebook, by way of the farmrun program."""

from __future__ import annotations

import contextlib
import os
import struct
import sys
from typing import IO, TYPE_CHECKING, Any, Iterator, Sequence

from . import _values

if TYPE_CHECKING:
    import subprocess

    import pandas


class Error(RuntimeError):
    """farmrun refused, or gave up. exit_code is the program's, and the text is its message."""

    __module__ = "farmrun"

    def __init__(self, message: str, exit_code: int = 2) -> None:
        super().__init__(message)
        self.exit_code = exit_code


def _start(arguments: Sequence[str]) -> tuple[subprocess.Popen[bytes], IO[bytes], IO[bytes]]:
    """Start the farmrun that was installed with this module, or else that on PATH.

    This interpreter's folder leads its PATH, so that tasks run in the caller's environment even if that is not active.
    """
    import shutil
    import subprocess
    import sysconfig
    path = os.pathsep.join((os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)))
    user = sysconfig.get_path("scripts", "posix_user")
    program = shutil.which("farmrun", path=os.pathsep.join((sysconfig.get_path("scripts"), path, user)))
    if program is None:
        raise Error("the program farmrun is not on PATH; install its wheel, which has both the program and this module")
    process = subprocess.Popen([program, *arguments], env={**os.environ, "PATH": path},
                               stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert process.stdout and process.stderr
    return process, process.stdout, process.stderr


def _config(config: str | os.PathLike[str]) -> str:
    path = os.fspath(config)
    return os.path.join(".", path) if path.startswith("-") else path


def run(config: str | os.PathLike[str], *, np: int | None = None, flags: Sequence[str] = ()) -> dict[str, Any]:
    """Run or resume a campaign, and return its summary: total, done, failed, ran, seconds, exit_code and more.

    flags are further arguments, such as ["--set", "repeat=10"]. Messages go to sys.stderr as they come.
    Failed tasks (exit code 1) and a stop with tasks left (75, 76) show in the summary. Anything else raises Error.
    """
    import json
    from concurrent.futures import ThreadPoolExecutor
    if isinstance(flags, str):
        raise TypeError('flags is a list of arguments, such as ["--limit", "10"]')
    process, stdout, stderr = _start([_config(config), "--json", *(["-np", str(np)] if np else []), *map(str, flags)])
    with ThreadPoolExecutor(1) as reader, process:
        printed = reader.submit(stdout.read)
        messages: list[str] = []
        try:
            for line in stderr:
                messages = [*messages[-40:], line.decode(errors="backslashreplace")]
                sys.stderr.write(messages[-1])
        except BaseException:
            process.terminate()  # it stores what is finished, and ends
            stderr.read()
            raise
        lines = printed.result().splitlines()
    if process.returncode not in (0, 1, 75, 76):
        raise Error("".join(messages).strip(), process.returncode)
    return {**json.loads(lines[-1]), "exit_code": process.returncode}


def load(config: str | os.PathLike[str], *, stage: str | None = None, failed: bool = False) -> pandas.DataFrame:
    """Return a campaign's export as a DataFrame, in the sweep's order, with arrays as NumPy arrays.

    A campaign with stages needs stage. With failed, the rows are the failures.
    The store is the config's, unless FARM_STORE names another.
    """
    import pandas
    options = [*(["--stage", stage] if stage else []), *(["--failed"] if failed else [])]
    process, stdout, stderr = _start(["export", _config(config), "--format", "columns", *options])
    with process:
        frames = list(_frames(stdout))
        messages = stderr.read().decode(errors="backslashreplace")
    if process.returncode != 0:
        raise Error(messages.strip(), process.returncode)
    sys.stderr.write(messages)
    columns, pages = frames[0], frames[1:]
    return pandas.DataFrame({
        name: _series(kind, [page[i] for page in pages]) for i, (name, kind) in enumerate(columns.items())})


def _frames(stream: IO[bytes]) -> Iterator[Any]:
    while header := stream.read(4):
        (size,) = struct.unpack("<I", header)
        if len(data := stream.read(size)) == size:  # else the exit code tells why
            yield _values.decode(data)[0]


def _series(kind: str, parts: list[Any]) -> pandas.Series:
    """Join the parts of one column, each of which is an array, or a list where no array would do."""
    import numpy
    import pandas
    if parts and not any(isinstance(part, list) for part in parts):
        return pandas.Series(numpy.concatenate(parts))
    items = [item for part in parts for item in (part if isinstance(part, list) else part.tolist())]
    if kind == "time":
        with contextlib.suppress(pandas.errors.OutOfBoundsDatetime):
            return pandas.Series(pandas.to_datetime(items, utc=True))
    if kind == "text" and items:
        return pandas.Series(items)
    if dtype := {"float": "float64", "int": "Int64", "bool": "boolean"}.get(kind):
        return pandas.Series(items, dtype=dtype)
    cells = numpy.empty(len(items), object)  # filled one by one, so that arrays stay apart
    for i, item in enumerate(items):
        cells[i] = item
    return pandas.Series(cells, dtype=object)
