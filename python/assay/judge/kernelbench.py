"""KernelBench: a module `Model`, and a solution `ModelNew` that is built from the same arguments and seed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from assay import _harness
from assay._compiling import may_compile
from assay._errors import BadInput, is_out_of_memory, users_code
from assay._scripts import run_script
from assay.check.settings import TorchSettings
from assay.judge.building import run_solution
from assay.judge.problem import IMPORTING, SOLUTION, Data, Function, Pair, Problem, other_weights
from assay.judge.rules import kernelbench_rule

_SEED = 42


def _constant_of(tensor: Tensor) -> tuple[float, int] | None:
    """Its value and size, if it is all ones or all zeros."""
    if not tensor.is_floating_point() or tensor.is_meta or tensor.numel() == 0:
        return None
    first = float(tensor.detach()[(0,) * tensor.dim()])
    return (first, tensor.numel()) if first in (0, 1) and bool((tensor == first).all()) else None


class KernelBenchProblem(Problem):
    suite = "KernelBench"

    def __init__(self, path: Path, dtype: torch.dtype, device: torch.device) -> None:
        super().__init__(device)
        self.path, self.dtype, self.rule = path, dtype, kernelbench_rule(dtype)
        self.module = run_script(path, "assay_problem")
        for name in ("Model", "get_inputs", "get_init_inputs"):
            if not hasattr(self.module, name):
                raise BadInput(f"{path} defines no {name}")
        self.settings, self.solution_class = TorchSettings(), self.module.Model
        self.reference = model = self._built(self.module.Model)
        self.constants = {constant for each in model.parameters() if (constant := _constant_of(each))}
        torch.manual_seed(_SEED)
        self.seeds = [int(torch.randint(0, 2**32 - 1, (1,))) for _ in range(self.rule.rounds)]
        self.casts_integers: bool | None = None

    def _cast(self, value: Any, also_integers: bool = True) -> Any:
        if not isinstance(value, Tensor):
            return value
        return value.to(self.device, self.dtype if also_integers or value.is_floating_point() else value.dtype)

    def _built(self, model_class: Callable[..., nn.Module], finish: Callable[[nn.Module], None] | None = None) -> Any:
        torch.manual_seed(_SEED)
        with self.settings.restored():
            arguments = [self._cast(each) for each in self.module.get_init_inputs()]
        with torch.no_grad(), may_compile():
            torch.manual_seed(_SEED)
            model = model_class(*arguments)
            if finish:
                finish(model)
            return model.to(device=self.device, dtype=self.dtype)

    def draw(self, index: int) -> Data:
        torch.manual_seed(self.seeds[index])
        with torch.device(self.device):  # The CPU would take seconds for each
            drawn = list(self.module.get_inputs())
        if self.casts_integers is None:
            self.casts_integers = self._runs_without_integers(drawn)
        return Data([self._cast(each, self.casts_integers) for each in drawn])

    def _runs_without_integers(self, drawn: list[Any]) -> bool:
        """The suite casts every input to the precision, which a problem that takes class indices can't bear."""
        integers = [each for each in drawn if isinstance(each, Tensor) and not each.is_floating_point()]
        if not integers:
            return True
        # An index that is rounded may lie out of range, and the assertion of that would end the process's CUDA.
        if any(each.numel() and each.double().abs().max() > 2 / torch.finfo(self.dtype).eps for each in integers):
            return False
        try:
            with torch.no_grad():
                self.reference(*map(self._cast, drawn))
        except Exception as error:
            if is_out_of_memory(error):
                raise
            return False
        return True

    def import_solution(self, path: Path) -> None:
        if path != self.path:
            # The suite runs it among the problem's names. In a copy of those, it can't replace the reference's.
            module = run_solution(path, vars(self.module))
            with users_code(IMPORTING):
                if not callable(getattr(module, "ModelNew", None)):
                    raise AttributeError(f"{path.name} defines no ModelNew")
            self.solution_class = module.ModelNew

    def make_solution(self, finish: Callable[[nn.Module], None] | None = None) -> Function:
        with users_code(SOLUTION):
            solution: Function = self._built(self.solution_class, finish)
        return solution

    def with_other_weights(self) -> Pair | None:
        """They change as each part of a model is made, so that whatever it derives from them follows."""
        if not self.constants:
            return None

        def vary(*tensors: Tensor | None) -> None:
            for tensor in tensors:
                if tensor is not None and (constant := _constant_of(tensor)) and constant in self.constants:
                    tensor.detach().copy_(other_weights(tensor, constant[0]))

        def vary_module(module: nn.Module | None) -> None:
            vary(*(() if module is None else (*module.parameters(), *module.buffers())))

        hooks = nn.modules.module
        with (
            hooks.register_module_parameter_registration_hook(lambda _, __, parameter: vary(parameter)),
            hooks.register_module_module_registration_hook(lambda _, __, part: vary_module(part)),
        ):
            with self.settings.restored():
                reference = _harness.as_reference(lambda: self._built(self.module.Model, vary_module))
            return Pair(reference, _harness.as_loading(lambda: self.make_solution(vary_module)))
