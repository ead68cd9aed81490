"""Turns a solution's files into something to call, as its format does. Builds are cached by their sources."""

import hashlib
import importlib.machinery
import importlib.util
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from assay._compiling import MAX_SECONDS, is_compiling, may_compile, wait_for_build
from assay._errors import BadInput
from assay._scripts import read_bytes, run_script
from assay.frameworks import is_installed
from assay.judge.formats import Solution, member
from assay.judge.pairing import is_script

_MAX_IDLE_SECONDS = 20
_TRANSLATION_UNITS = (".cu", ".cpp", ".cc", ".cxx", ".c")


def target_gpu(compute_capability: str) -> None:
    """A build ahead sees no GPU, and must use the same flags as the worker for its results to be found."""
    if compute_capability:
        for variable in ("TORCH_CUDA_ARCH_LIST", "TVM_FFI_CUDA_ARCH_LIST"):
            os.environ.setdefault(variable, compute_capability)


@contextmanager
def _build_folder(content: bytes) -> Iterator[Path]:
    import torch

    versions = [sys.version, torch.__version__, os.environ.get("TORCH_CUDA_ARCH_LIST", "")]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "assay")
    folder = cache / hashlib.sha256(" ".join(versions).encode() + content).hexdigest()[:24]
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / ".assay-lock", "w") as lock, may_compile():
        wait_for_build(lock.fileno())
        for stale in [*folder.glob("lock"), *folder.glob("extensions/*/lock")]:
            stale.unlink()  # PyTorch would wait for ever for a build that was killed
        os.environ["TORCH_EXTENSIONS_DIR"] = str(folder / "extensions")  # Many solutions give theirs the same name
        yield folder


def _write(folder: Path, sources: Mapping[Path, str]) -> list[Path]:
    for name, content in sources.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.is_file() or path.read_bytes() != content.encode():  # A new date would rebuild it
            path.write_bytes(content.encode())
    return [folder / name for name in sources]


def run_source(source: str, name: str) -> ModuleType:
    with _build_folder(source.encode()) as folder:
        return run_script(_write(folder, {Path("reference.py"): source})[0], name)


def run_solution(path: Path, names: Mapping[str, Any] | None = None) -> ModuleType:
    sys.path.append(str(path.resolve().parent))
    with _build_folder(read_bytes(path)):
        return run_script(path, "assay_solution", names)


def _load_package(solution: Solution, folder: Path) -> ModuleType:
    """SOL-ExecBench imports a solution's other files by their own names, and flashinfer-bench as parts of a package."""
    package = importlib.util.module_from_spec(importlib.machinery.ModuleSpec("assay_solution", None, is_package=True))
    package.__path__ = [str(folder)]
    sys.modules[package.__name__] = package
    sys.path.insert(0, str(folder))
    name = ".".join([package.__name__, *Path(solution.entry_file).with_suffix("").parts])
    return run_script(folder / solution.entry_file, name)


def _sol_options(solution: Solution) -> dict[str, list[str]]:
    defaults = {"cflags": [], "cuda_cflags": ["-O3", "--use_fast_math"], "ld_flags": ["-lcuda"]}
    if solution.compile_options is None or solution.is_flashinfer:
        return {key: [] for key in defaults}
    return {key: member(solution.compile_options, key, list, solution.path, each) for key, each in defaults.items()}


def _build_for_torch(solution: Solution, folder: Path, units: list[Path]) -> Any:
    from torch.utils import cpp_extension

    options = _sol_options(solution)
    cutlass = Path(os.environ.get("CUTLASS_DIR", "/usr/local/cutlass"))
    return cpp_extension.load(
        name="assay_solution" if solution.is_flashinfer else "benchmark_kernel",
        sources=[str(each) for each in units],
        extra_cflags=options["cflags"],
        extra_cuda_cflags=options["cuda_cflags"],
        extra_ldflags=options["ld_flags"],
        extra_include_paths=[str(each) for each in (folder, cutlass / "include", cutlass / "tools/util/include")],
        with_cuda=True if "cuda" in solution.languages else None,
        build_directory=str(folder),
    )


def _build_for_tvm_ffi(folder: Path, units: list[Path]) -> Any:
    if not is_installed("tvm_ffi"):
        raise ModuleNotFoundError("the solution's binding needs the package apache-tvm-ffi", name="tvm_ffi")
    import tvm_ffi.cpp

    cuda_files = [str(each) for each in units if each.suffix == ".cu"]
    library = tvm_ffi.cpp.build(
        name="assay_solution",
        cpp_files=[str(each) for each in units if each.suffix != ".cu"],
        cuda_files=cuda_files,
        extra_include_paths=[str(folder)],
        extra_ldflags=["-lcuda", "-lcublas"] if cuda_files else [],
        build_directory=str(folder / "build"),
    )
    return tvm_ffi.load_module(library)


def load_packaged(solution: Solution) -> Callable[..., Any]:
    sources = solution.sources()
    with _build_folder(read_bytes(solution.path) + "".join(sources.values()).encode()) as folder:
        units = [each for each in _write(folder, sources) if each.suffix in _TRANSLATION_UNITS]
        if not solution.is_compiled:
            module = _load_package(solution, folder)
        elif solution.binding == "tvm-ffi":
            module = _build_for_tvm_ffi(folder, units)
        else:
            module = _build_for_torch(solution, folder, units)
    function: Callable[..., Any] = getattr(module, solution.function)
    return function


def _needs_building(path: Path) -> bool:
    with suppress(BadInput):
        return b"cpp_extension" in read_bytes(path) or (not is_script(path) and Solution(path).is_compiled)
    return False


def _end_when_idle(thread: int) -> None:
    """A solution that hangs as it is imported would keep its folder locked against the worker."""
    idle_seconds = 0
    for _ in range(MAX_SECONDS):
        time.sleep(1)
        idle_seconds = 0 if is_compiling(thread) else idle_seconds + 1
        if idle_seconds > _MAX_IDLE_SECONDS:
            break
    os._exit(1)


def build_ahead(*files: str) -> int:
    """Given the driver's list, starts a process for each build. Given a problem and a solution, it is that process.

    Errors are dropped, since the worker meets them again and reports them with the case.
    """
    if len(files) == 2:
        threading.Thread(target=_end_when_idle, args=[threading.get_ident()], daemon=True).start()
        problem, solution = map(Path, files)
        if is_script(solution):
            run_solution(solution, vars(run_script(problem, "assay_problem")) if is_script(problem) else None)
        else:
            load_packaged(Solution(solution))
        os._exit(0)  # Whatever threads it has started
    builds = json.loads(Path(files[0]).read_text())
    target_gpu(builds["compute_capability"])
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    os.nice(10)
    pairs = {solution: problem for problem, solution in builds["solutions"]}
    with ThreadPoolExecutor(max(len(os.sched_getaffinity(0)) // 2, 1)) as pool:
        for solution, problem in pairs.items():
            if _needs_building(Path(solution)):
                command = [sys.executable, "-P", "-m", "assay", "build-ahead", problem, solution]
                pool.submit(subprocess.run, command, stderr=subprocess.DEVNULL)
    return 0
