"""Small problems and solutions in the three public formats."""

import json
import textwrap

HEADER = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n"


def module(name, forward, init="pass", top=""):
    def body(text):
        return textwrap.indent(textwrap.dedent(text).strip(), " " * 8)

    return (
        f"{HEADER}{textwrap.dedent(top)}\nclass {name}(nn.Module):\n"
        f"    def __init__(self, width):\n        super().__init__()\n{body(init)}\n"
        f"    def forward(self, x):\n{body(forward)}\n"
    )


def problem(forward, init="pass", rows=8, width=256):
    inputs = f"def get_inputs():\n    return [torch.rand({rows}, {width})]\n"
    return module("Model", forward, init) + inputs + f"def get_init_inputs():\n    return [{width}]\n"


def solution(forward, init="pass", top=""):
    return module("ModelNew", forward, init, top)


def definition(name="scaled_norm", **more):
    reference = """
        import torch

        def run(x, input_norm_weight, eps):
            wide = x.float()
            return (wide * (wide.square().mean(-1, keepdim=True) + eps).rsqrt() * input_norm_weight).to(x.dtype)
    """
    content = {
        "name": name,
        "op_type": "rmsnorm",
        "axes": {
            "rows": {"type": "var"},
            "half": {"type": "const", "value": 32},
            "width": {"type": "expr", "expression": "2 * half"},
        },
        "inputs": {
            "x": {"shape": ["rows", "width"], "dtype": "bfloat16"},
            "input_norm_weight": {"shape": ["width"], "dtype": "bfloat16"},
            "eps": {"shape": None, "dtype": "float32"},
        },
        "outputs": {"y": {"shape": ["rows", "width"], "dtype": "bfloat16"}},
        "reference": textwrap.dedent(reference),
    }
    return json.dumps(content | more)


def workload(rows, **more):
    inputs = {
        "x": {"type": "random"},
        "input_norm_weight": {"type": "random"},
        "eps": {"type": "scalar", "value": 1e-5},
    }
    return {"uuid": f"rows-{rows}", "axes": {"rows": rows}, "inputs": inputs} | more


def lines(*entries):
    return "".join(json.dumps(each) + "\n" for each in entries)


def packaged(name, source, others=None, definition="scaled_norm", **spec):
    """For SOL-ExecBench, unless `spec` has a `language`."""
    spec = {"entry_point": "main.py::run", **({} if "language" in spec else {"languages": ["pytorch"]}), **spec}
    files = {spec["entry_point"].partition("::")[0]: source, **(others or {})}
    sources = [{"path": path, "content": textwrap.dedent(content)} for path, content in files.items()]
    return json.dumps({"name": name, "definition": definition, "author": "tests", "spec": spec, "sources": sources})


def cases_of(project, report="assay-report.json"):
    return {case["variant"]: case for case in project.report(report)["cases"]}
