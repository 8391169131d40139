"""Finds the user's function, and says with file and line why it cannot serve."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import inspect
import os
import sys
import traceback
from types import ModuleType
from typing import Any, Callable, Iterable

from . import _sources
from ._task import SLOT_FOLDER, setup


class Mistake(Exception):
    """Its text is the whole message."""


def load(module_name: str, name: str, params: list[str], inherited: int) -> tuple[Callable[..., Any], list[str]]:
    """Import FILE.py or package.module, and return its function if that can take these parameters.

    It need not take the first so many, which a stage inherits. Those that it does not take are returned too.
    """
    try:
        module = _import(module_name)
    except Mistake:
        raise
    except BaseException as error:
        raise Mistake(_explain_import(error, module_name)) from None
    function: Any = module
    for part in name.split("."):
        if not hasattr(function, part):
            names = [key for key, item in vars(module).items() if inspect.isfunction(item)]
            raise Mistake(f"{module_name} has no function {name!r}{_suggest(name, names)}")
        function = getattr(function, part)
    if not callable(function):
        raise Mistake(f"{name} in {module_name} is of type {type(function).__name__}, and not a function")
    return function, _check_call(function, name, params, inherited)


def _import(name: str) -> ModuleType:
    sys.argv[:] = [name]
    setup()["folder"] = os.getcwd()  # the config's, as this interpreter sees it
    sys.path.insert(1, os.getcwd())
    _sources.watch(os.getcwd(), os.path.abspath(os.path.dirname(name)))
    if not name.endswith(".py"):
        _sources.add_package(name)
        return importlib.import_module(name)
    path = os.path.abspath(name)
    stem = os.path.basename(path)[:-len(".py")]
    if not os.path.isfile(path):
        raise Mistake(f"there is no file {path}; a path starts from the config's folder")
    if stem in sys.modules:
        raise Mistake(f"{name} has the name of the module {stem}, which it would hide; rename the file")
    sys.path.insert(1, os.path.dirname(path))
    spec: Any = importlib.util.spec_from_file_location(stem, path)
    module = sys.modules[stem] = importlib.util.module_from_spec(spec)  # where pickle finds its functions
    spec.loader.exec_module(module)
    return module


def _is_ours(filename: str) -> bool:
    return filename.startswith((SLOT_FOLDER, "<frozen importlib", importlib.__file__))


def summary(error: BaseException) -> str:
    """Return the last line of an exception's traceback."""
    if isinstance(error, SyntaxError):
        return f"{type(error).__name__}: {error.msg}"
    return "".join(traceback.format_exception_only(type(error), error)).strip()


def user_traceback(error: BaseException) -> str:
    """Return an exception's traceback without farmrun's own frames."""
    whole = traceback.TracebackException.from_exception(error)
    links: list[traceback.TracebackException | None] = [whole]
    while links:
        if link := links.pop():
            link.stack[:] = [frame for frame in link.stack if not _is_ours(frame.filename)]
            links += link.__cause__, link.__context__
    return "".join(whole.format())


def _line(filename: str, line: int | None) -> str:
    return f"{filename.removeprefix(os.path.join(setup()['folder'], ''))}:{line}"


def _last_own_line(error: BaseException) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not _is_ours(frame.filename)]
    own = [f for f in frames if "-packages" not in f.filename and f.filename.startswith(setup()["folder"])]
    return "".join(_line(frame.filename, frame.lineno) for frame in own[-1:] or frames[:1])


def where(error: BaseException) -> str:
    """Return the last line of the user's own that an exception passed, to follow its summary."""
    line = _last_own_line(error)
    return line and f" ({line})"


def _explain_import(error: BaseException, name: str) -> str:
    place = _last_own_line(error)
    place = place and place + ": "
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return f"{_line(error.filename, error.lineno)}: {summary(error)}\n    {(error.text or '').strip()}"
    if isinstance(error, ModuleNotFoundError):
        version = ".".join(map(str, sys.version_info[:3]))
        return (f"{place}{summary(error)}, in {sys.executable} (Python {version}); "
                "install it there, activate the environment that has it, or set `interpreter`")
    if isinstance(error, SystemExit):
        return (f"{place}{name} exits when it is imported; "
                "put the script's own work under `if __name__ == \"__main__\":`")
    return f"{place}importing {name} failed: {summary(error)}\n{user_traceback(error)}"


def _suggest(typed: str, names: Iterable[str]) -> str:
    import difflib
    known = {name.lower(): name for name in names}
    close = difflib.get_close_matches(typed.lower(), known, 1)
    return f"; did you mean {known[close[0]]!r}?" if close else f"; it has: {', '.join(known.values()) or 'none'}"


def _check_call(function: Any, name: str, params: list[str], inherited: int) -> list[str]:
    code = getattr(inspect.unwrap(function), "__code__", None)
    place = _line(code.co_filename, code.co_firstlineno) + ": " if code else ""
    kinds = inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction
    if any(is_kind(function) for is_kind in kinds):
        raise Mistake(f"{place}{name} is async or yields; name a function that returns its result")
    try:
        # A decorator may add or fill arguments, so the signature is that of what is called.
        arguments = inspect.signature(function, follow_wrapped=hasattr(function, "cache_info")).parameters.values()
    except ValueError:  # a function in C may have none
        return []
    named = [a.name for a in arguments if a.kind in (a.POSITIONAL_OR_KEYWORD, a.KEYWORD_ONLY)]
    for argument in arguments:
        if argument.kind == argument.POSITIONAL_ONLY and argument.default is argument.empty:
            raise Mistake(f"{place}{name} takes {argument.name!r} only by position, and parameters arrive by name")
    takes_all = any(a.kind == a.VAR_KEYWORD for a in arguments)
    unused = [] if takes_all else [param for param in params if param not in named]
    for param in unused:
        if param not in params[:inherited]:
            raise Mistake(f"{place}{name} has no argument for the parameter {param!r}{_suggest(param, named)}")
    for argument in arguments:
        if argument.name in named and argument.default is argument.empty and argument.name not in params:
            raise Mistake(f"{place}{name} needs the argument {argument.name!r}; "
                          "add it to `params`, or give it a default")
    return unused
