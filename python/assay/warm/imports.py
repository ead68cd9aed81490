"""Notes which installed libraries a user's code imports, and in which environment."""

import builtins
import functools
import importlib.machinery
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from assay import _harness

Settings = dict[str, str | None]
"""Changes to the environment. None removes a variable."""


@dataclass(frozen=True)
class Import:
    name: str
    members: Sequence[str] = ()
    settings: Settings = field(default_factory=dict)
    """What the user's code had set by then. A library may read that only as it is imported."""
    folders: Sequence[str] = ()
    """`sys.path`, in which a project can shadow a library."""

    @property
    def package(self) -> str:
        return self.name.partition(".")[0]


_is_installed = functools.cache(_harness.is_installed_file)


def changes_since(earlier: Mapping[str, str]) -> Settings:
    return {name: os.environ.get(name) for name in {*earlier, *os.environ} if os.environ.get(name) != earlier.get(name)}


def apply_settings(settings: Mapping[str, str | None]) -> None:
    for name, value in settings.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def is_projects_own(package: str) -> bool:
    """Whether it lies in one of the folders of `sys.path` that no installer has filled."""
    folders = [each for each in sys.path if not _is_installed(os.path.join(each, package))]
    spec = importlib.machinery.PathFinder.find_spec(package, folders)
    return spec is not None and spec.has_location


class ImportWatch:
    """Only `__import__` sees the import of a module that is already loaded."""

    def __init__(
        self, on_import: Callable[[Import], None], after_import: Callable[[Import], None] | None = None
    ) -> None:
        self.on_import, self.after_import = on_import, after_import
        self.settings: Settings = {}
        self._known: dict[str, str] = {}
        self._seen: set[object] = set()

    def noted(self, name: str, members: Sequence[str] = ()) -> Import:
        return Import(name, members, dict(self.settings), list(map(os.fspath, sys.path)))

    def _take_changes(self) -> None:
        self.settings |= changes_since(self._known)
        self._known = dict(os.environ)

    def _is_new(self, name: str, importer: Mapping[str, Any] | None, members: Sequence[str]) -> bool:
        file = importer.get("__file__") if importer else None
        is_users = isinstance(file, str) and not _is_installed(file)
        return is_users and name.partition(".")[0] not in sys.stdlib_module_names and (name, *members) not in self._seen

    @contextmanager
    def watching(self) -> Iterator[None]:
        usual, is_on = builtins.__import__, True

        def watched(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> ModuleType:
            __tracebackhide__ = True
            if level or not is_on or not self._is_new(name, globals, members := list(fromlist or ())):
                return usual(name, globals, locals, fromlist, level)
            self._seen.add((name, *members))
            self._take_changes()
            self.on_import(wanted := self.noted(name, members))
            module = usual(name, globals, locals, fromlist, level)
            if not _is_installed(getattr(sys.modules.get(wanted.package), "__file__", None) or name):
                self._take_changes()
            self._known = dict(os.environ)  # What a library sets, it also sets in the parent
            if self.after_import:
                self.after_import(wanted)
            return module

        self._known = dict(os.environ)
        builtins.__import__ = watched
        try:
            yield
        finally:
            is_on = False  # Someone may have wrapped it in turn
            if builtins.__import__ is watched:
                builtins.__import__ = usual
            self._take_changes()
