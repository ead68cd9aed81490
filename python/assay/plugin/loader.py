"""Runs a Python plugin, among its own checkout's modules."""

import importlib.machinery
import importlib.util
import itertools
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from assay import _harness
from assay._scripts import run_script
from assay.plugin import ops

_numbers = itertools.count()


class _OwnCheckoutFinder:
    """An editable install may lead to the candidate's modules by a finder of its own, and not by `sys.path`."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        later = (each for each in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(each, "find_spec"))
        spec = next(filter(None, (each.find_spec(name, path, target) for each in later)), None)
        if not (spec and spec.has_location and spec.origin):
            return spec
        own = _harness.own_copy_of(spec.origin)
        return spec if own == Path(spec.origin) else importlib.util.spec_from_file_location(name, own)


def import_from_own_checkout() -> None:
    """Has a gate's baseline import its own copy of whatever the environment takes from the candidate's checkout."""
    if _harness.is_baseline():
        sys.path[:] = [str(_harness.own_copy_of(folder or ".")) for folder in sys.path]
        sys.meta_path.insert(0, _OwnCheckoutFinder())


def load_plugin(path: Path) -> None:
    script = path.resolve()
    root = _harness.own_copy_of(_harness.marked_project(script.parent) or script.parent)
    # Ahead of an installed copy of the project, so that the checkout's own code is what runs.
    sys.path[:0] = [str(folder) for folder in dict.fromkeys([script.parent, root / "src", root]) if folder.is_dir()]
    with ops.registering():
        run_script(script, f"assay_plugin_{next(_numbers)}")
