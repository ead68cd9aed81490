"""Runs a Python plugin."""

import itertools
import sys
import sysconfig
from pathlib import Path

from assay._scripts import run_script
from assay.plugin import ops

_numbers = itertools.count()


def _project_root(script: Path) -> Path:
    marks = ("pyproject.toml", "setup.py", ".git")
    return next((folder for folder in script.parents if any((folder / mark).exists() for mark in marks)), script.parent)


def _own_modules(names: set[str], root: Path) -> list[str]:
    """The files of those modules that belong to the project, and not to an environment inside it."""
    foreign = [Path(sysconfig.get_path(kind)).resolve() for kind in ("stdlib", "purelib", "platlib")]
    foreign.append(Path(__file__).resolve().parent)
    paths = (getattr(sys.modules.get(name), "__dict__", {}).get("__file__") for name in names)
    files = {Path(path).resolve() for path in paths if isinstance(path, str) and Path(path).is_absolute()}
    own = (file for file in files if file.is_relative_to(root) and not any(map(file.is_relative_to, foreign)))
    return sorted(str(file) for file in own if file.is_file())


def load_plugin(path: str) -> list[str]:
    """Registers its ops, and returns the files of the project's modules that it imported."""
    script = Path(path).resolve()
    root = _project_root(script)
    # Ahead of an installed copy of the project, so that a gate's baseline imports its own checkout.
    sys.path[:0] = [str(folder) for folder in dict.fromkeys([script.parent, root / "src", root]) if folder.is_dir()]
    name = f"assay_plugin_{next(_numbers)}"
    before = {*sys.modules, name}
    with ops.registering():
        run_script(script, name)
    return _own_modules(set(sys.modules) - before, root)
