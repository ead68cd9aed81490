"""`assay judge`: the problems and solutions of KernelBench, SOL-ExecBench and flashinfer-bench.

The driver plans, isolates and reports as for `assay run`. It calls `find`, and its workers call `warm_up` and `run`.
Only the workers import PyTorch or run any of the files.
"""

import importlib
import json

from assay import _native
from assay._compiling import may_compile
from assay._errors import BadInput
from assay._frameworks import is_installed
from assay._session import use_session


def find(command: str) -> str:
    from assay._judge.pairing import find_experiments

    if not is_installed("torch"):
        raise BadInput("the problems are written in PyTorch, which is not installed")
    return json.dumps(find_experiments(**json.loads(command)))


def warm_up() -> None:
    for module in ("assay._judge.case", "torch._dynamo"):  # PyTorch would import the second on a mode's first use
        importlib.import_module(module)


def run(session: _native.Session, request: str) -> str:
    with may_compile():
        warm_up()
    from assay._judge.case import run_case

    use_session(_native.gpu_in_use(), session)
    encode = json.JSONEncoder().encode  # Before a solution can replace it
    return encode(run_case(**json.loads(request)))
