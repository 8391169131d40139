"""Tells the user's own modules from installed ones, since results are stale when the former change."""

from __future__ import annotations

import importlib.machinery
import os
import sys
from types import CodeType
from typing import Any, Iterator

from ._task import SLOT_FOLDER

_folders: list[str] = []  # the config's first
_files: set[str] = set()


def watch(*folders: str) -> None:
    """Take the modules in these folders for the user's own, and compile them at each import.

    Python's cache goes by whole seconds and size, so it would miss a quick edit that the fingerprint has seen.
    """
    _folders.extend(os.path.join(folder, "") for folder in folders)
    loader: Any = importlib.machinery.SourceFileLoader
    cached = loader.get_code

    def get_code(self: Any, name: str) -> CodeType:
        if _is_own(self.path):
            _files.add(os.path.abspath(self.path))
            code: CodeType = self.source_to_code(self.get_data(self.path), self.path)
            return code
        code = cached(self, name)
        return code

    loader.get_code = get_code


def add_package(name: str) -> None:
    """Take the function's own module for the user's, and its whole package unless that is installed."""
    import importlib.util
    spec = importlib.util.find_spec(name.partition(".")[0])
    if spec:
        _folders.extend(os.path.join(folder, "") for folder in spec.submodule_search_locations or [])
    if spec and spec.origin and spec.has_location and (spec := importlib.util.find_spec(name)) and spec.origin:
        _files.add(spec.origin)


def _is_own(path: str) -> bool:
    path = os.path.abspath(path)
    installed = path.startswith((SLOT_FOLDER, os.path.join(os.path.dirname(os.__file__), ""))) or "-packages/" in path
    return not installed and path.startswith(tuple(_folders))


def imported() -> list[str]:
    """Return the own files that are imported, and those that an import inside a function would load."""
    loaded = (vars(module).get("__file__") for module in list(sys.modules.values()) if type(module) is type(sys))
    found = {os.path.abspath(path) for path in loaded if path and _is_own(path)} | _files
    unread = [path for path in found if path.endswith(".py") and _is_own(path)]
    while unread:
        for path in set(filter(_is_own, _named_in(unread.pop()))) - found:
            found.add(path)
            unread += [path] if path.endswith(".py") else []
    return sorted(path.removeprefix(_folders[0]) for path in found if os.path.isfile(path))


def _named_in(path: str) -> Iterator[str]:
    import ast
    try:
        with open(path, "rb") as file:
            tree = ast.parse(file.read())
    except (OSError, SyntaxError, ValueError):  # the task that imports it will tell
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _files_of(alias.name.split("."), sys.path)
        elif isinstance(node, ast.ImportFrom):
            search = [os.path.normpath(os.path.join(path, *[".."] * node.level))] if node.level else sys.path
            for alias in node.names:
                yield from _files_of([*filter(None, (node.module or "").split(".")), alias.name], search)


def _files_of(parts: list[str], search: list[str]) -> Iterator[str]:
    """Yield the files of a module and of the packages above it, without running any."""
    for folder in [os.path.abspath(folder) for folder in search if _is_own(os.path.join(folder, "x"))]:
        for part in parts:
            folder = os.path.join(folder, part)
            names = [folder + suffix for suffix in (".py", *importlib.machinery.EXTENSION_SUFFIXES, "/__init__.py")]
            yield from filter(os.path.isfile, names)
