"""SOL-ExecBench and flashinfer-bench: a definition in JSON, one of its workloads, and a function as the solution."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from assay._errors import BadInput, MachineLacks, WrongOutputs, users_code
from assay.check.arguments import Marked, out
from assay.check.settings import TorchSettings
from assay.frameworks import is_installed
from assay.judge import random_inputs
from assay.judge.building import load_packaged, run_solution, run_source
from assay.judge.formats import Definition, Json, Solution, TensorSpec, member, stored_tensor_file
from assay.judge.needs import Form
from assay.judge.pairing import is_script
from assay.judge.problem import IMPORTING, Data, Function, Problem, other_weights
from assay.judge.random_inputs import dtype_of, norm_constant
from assay.judge.rules import flashinfer_rule, sol_execbench_rule

_SEED = 200


class DefinedProblem(Problem):
    def __init__(self, path: Path, workloads: Path, uuid: str, form: Form, device: torch.device) -> None:
        super().__init__(device)
        self.definition, self.workloads = Definition(path), workloads
        self.place = f"{workloads}: the workload {uuid}"
        workload = self.definition.workload_in(workloads, uuid)
        self.workload, self.axes, self.is_flashinfer = workload, self.definition.axes_in(workload), form.is_flashinfer
        self.suite = "flashinfer-bench" if self.is_flashinfer else "SOL-ExecBench"
        self.rule = (
            flashinfer_rule(self.definition)
            if self.is_flashinfer
            else sol_execbench_rule(workload.tolerance, self.place)
        )
        self.input_names = [each.name for each in (*self.definition.inputs, *self.definition.outputs)]
        self.module = run_source(self.definition.reference, "assay_problem")
        self.reference = self._returning_outputs(self._function("run"))
        self.settings, self.takes_outputs = TorchSettings(), form.takes_outputs
        self.function = self.as_solution(self.reference)

    def as_solution(self, reference: Function) -> Function:
        count = len(self.definition.inputs)

        def write(*arguments: Any) -> None:
            for destination, output in zip(arguments[count:], reference(*arguments[:count]), strict=True):
                destination.copy_(output)

        return write if self.takes_outputs else reference

    def _function(self, name: str) -> Function:
        if not callable(function := getattr(self.module, name, None)):
            raise BadInput(f'{self.definition.path}: its reference defines no function "{name}"')
        return function  # type: ignore[no-any-return]

    def _returning_outputs(self, function: Function) -> Function:
        """The formats also allow a dictionary, and Python's own numbers."""
        specs = self.definition.outputs

        def call(*inputs: Any) -> list[Any]:
            result = function(*inputs)
            if isinstance(result, Mapping):
                if missing := [spec.name for spec in specs if spec.name not in result]:
                    raise WrongOutputs(f"the output {missing[0]} is missing")
                result = [result[spec.name] for spec in specs]
            outputs = list(result) if isinstance(result, list | tuple) else [result]
            for i, (spec, value) in enumerate(zip(specs, outputs, strict=False)):
                if isinstance(value, int | float):
                    outputs[i] = torch.tensor(value, dtype=dtype_of(spec), device=self.device)
            return outputs

        return call

    def _kind_of(self, spec: TensorSpec) -> str:
        return str(member(self.workload.inputs.get(spec.name, {}), "type", str, self.place, "random"))

    def draw(self, index: int) -> Data:
        torch.manual_seed(_SEED + index)
        kinds = {spec.name: self._kind_of(spec) for spec in self.definition.inputs}
        given = {
            name: member(self.workload.inputs[name], "value", (int, float), f"{self.place}: {name}")
            for name, kind in kinds.items()
            if kind == "scalar"
        }
        if "custom" in kinds.values():
            made = self._function(self.definition.custom_inputs)({**self.axes, **given}, self.device)
            given |= {name: value for name, value in made.items() if kinds.get(name) == "custom"}
        data = Data([])
        for position, spec in enumerate(self.definition.inputs):
            if kinds[spec.name] == "random":
                with torch.device(self.device):
                    value, is_ruled = self._random(spec)
            elif kinds[spec.name] == "safetensors":
                value, is_ruled = self._stored(spec, self.workload.inputs[spec.name]), True
            elif spec.name in given:
                value, is_ruled = given[spec.name], True
            else:
                raise BadInput(f'{self.place}: nothing gives {spec.name}, whose type is "{kinds[spec.name]}"')
            data.inputs.append(value.to(self.device) if isinstance(value, torch.Tensor) else value)
            if is_ruled:
                data.ruled.add(position)
        return data

    def _random(self, spec: TensorSpec) -> tuple[Any, bool]:
        shape, dtype = spec.shape(self.axes), dtype_of(spec)
        if spec.axes is None:
            return random_inputs.plain_random((), dtype).item(), True
        if self.definition.op_type == "sampling" and spec.name == "probs":
            return random_inputs.plain_random(shape, dtype).softmax(-1), True
        if self.is_flashinfer:
            return random_inputs.plain_random(shape, dtype), False
        if (constant := norm_constant(spec)) is not None:
            return torch.full(shape, constant, dtype=dtype), True
        ruled = random_inputs.ruled_random(spec, shape)
        return (random_inputs.free_random(spec, shape), False) if ruled is None else (ruled, True)

    def _stored(self, spec: TensorSpec, source: Json) -> torch.Tensor:
        if not is_installed("safetensors"):
            raise MachineLacks("the workload's tensors need the package safetensors")
        from safetensors import safe_open

        path, key = (member(source, each, str, f"{self.place}: {spec.name}") for each in ("path", "tensor_key"))
        if (file := stored_tensor_file(self.workloads, path)) is None:
            raise BadInput(f"{self.place}: {path} is in no folder above it, nor in FLASHINFER_TRACE_DIR")
        with open(file, "rb") as start:
            if start.read(7) == b"version":
                raise BadInput(f"{file} is only a pointer; `git lfs pull` fetches its tensors")
        with safe_open(file, "pt") as tensors:
            tensor = tensors.get_tensor(key)
        if (tuple(tensor.shape), tensor.dtype) != (spec.shape(self.axes), dtype_of(spec)):
            raise BadInput(
                f"{file}: {key} is {tensor.dtype} of the shape {list(tensor.shape)}, "
                f"but {spec.name} is {spec.dtype} of the shape {list(spec.shape(self.axes))}"
            )
        return tensor

    def vary_weights(self, data: Data) -> bool:
        varied = False
        for position, spec in enumerate(self.definition.inputs):
            is_drawn = not self.is_flashinfer and self._kind_of(spec) == "random" and spec.axes is not None
            if is_drawn and (constant := norm_constant(spec)) is not None:
                data.inputs[position], varied = other_weights(data.inputs[position], constant), True
        return varied

    def import_solution(self, path: Path) -> None:
        if not is_script(path):
            self.function = load_packaged(Solution(path))
            return
        module = run_solution(path)
        with users_code(IMPORTING):
            self.function = module.run
            last = list(inspect.signature(self.function).parameters)[-1:]
        self.takes_outputs = last == [self.definition.outputs[-1].name]

    def make_solution(self) -> Function:
        function = self.function
        if not self.takes_outputs:
            return self._returning_outputs(function)

        def call(*arguments: Any) -> None:
            function(*arguments)  # What it returns doesn't count

        return call

    def destinations(self) -> list[Marked]:
        """SOL-ExecBench zeroes them before every call, so a solution may count on that."""
        specs = self.definition.outputs if self.takes_outputs else []
        zeros = [torch.zeros(spec.shape(self.axes), dtype=dtype_of(spec), device=self.device) for spec in specs]
        return [out(each) if self.is_flashinfer else Marked(each, "in_out", is_fixed=True) for each in zeros]
