"""`assay judge`: the problems and solutions of KernelBench, SOL-ExecBench and flashinfer-bench.

The driver plans, isolates and reports as for `assay run`. It calls `find`, and its workers call `run`.
Only the workers import PyTorch or run any of the files.
"""

from assay import _harness
from assay._compiling import may_compile
from assay._errors import BadInput
from assay.check.engine import use_engine
from assay.frameworks import is_installed


def find(problem: str, solutions: list[str], dtypes: list[str]) -> object:
    from assay.judge.pairing import find_experiments

    if not is_installed("torch"):
        raise BadInput("the problems are written in PyTorch, which is not installed")
    return find_experiments(problem, solutions, dtypes)


def run(engine: _harness.Engine, case: _harness.JudgedCase) -> None:
    with may_compile():  # The imports are slow where no warm parent has done them
        from assay._torch_private import import_compiler
        from assay.judge.case import run_case

        import_compiler()
    use_engine(_harness.gpu_in_use(), engine)
    run_case(case)
