"""`--plugin kernels.py`. Most of these use NumPy, which a worker imports far sooner than PyTorch."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import assay

CUBE = """
    import os, sys, time
    import numpy as np
    import assay

    @assay.op(x=assay.tensor("rows", "cols"), sizes={"rows": 4, "cols": 32}, framework="numpy")
    def cube(x, scale=2.0):
        return scale * x**3

    @cube.variant("right")
    def right(x, scale):
        return scale * x**3
"""


def test_a_variant_costs_only_its_own_cases(project):
    variants = """
    @cube.variant("raises")
    def raises(x):
        return {}["no such key"]

    cube.variant("exits")(lambda x: sys.exit(0))
    cube.variant("exits_at_once")(lambda x: os._exit(0))
    cube.variant("crashes")(lambda x: os.abort())
    cube.variant("hangs")(lambda x: time.sleep(60))
    cube.variant("transposes")(lambda x: x.T)
    cube.variant("misnames")(lambda y: y)
    cube.variant("misnames_with_default")(lambda y=None: y)

    @cube.variant("declines")
    def declines(x):
        raise assay.Unsupported("too narrow")

    @cube.variant("writes")
    def writes(x, scale, out):
        print("a variant's own output")
        out[...] = scale * x**3
    """
    project.write("kernels.py", CUBE + variants)
    project.config({"op": "cube"}, timeout_seconds=2)
    printed = project.assay(1, "run", "config.json", "--plugin", "kernels.py")
    assert project.statuses() == {
        **dict.fromkeys(["right", "writes"], "pass"),
        **dict.fromkeys(["raises", "exits", "exits_at_once", "crashes", "misnames", "misnames_with_default"], "error"),
        "hangs": "timeout",
        "transposes": "fail",
        "declines": "skipped",
    }
    for text in ('return {}["no such key"]', "has the shape [32, 4]", "takes y, but the op has only", "too narrow"):
        assert text in printed
    assert "KeyError" in project.assay(1, "replay", "assay-report.json", "cube:f32:cols=32:rows=4:forward:raises")


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("def broken(:\n", "SyntaxError"),
        ("import no_such_module\n", "import no_such_module"),
        ("import sys\nsys.exit(0)\n", "SystemExit"),
        ("print('nothing')\n", "holds no assay.op"),
        ("import assay\nassay.op(x=assay.tensor('n'))(lambda y: y)\n", "has no parameter x"),
        ("import assay\nassay.extend('nothing', 'mine', framework='numpy')(abs)\n", "which no op is named"),
    ],
    ids=["syntax", "import", "exit", "empty", "parameter", "op"],
)
def test_a_plugin_that_fails_to_load_costs_only_its_cases(project, source, text):
    project.write("kernels.py", CUBE)
    project.write("broken.py", source)
    project.config({"op": "its_own"}, {"op": "cube"}, plugins=["broken.py", "kernels.py"])
    assert text in project.assay(2, "run", "config.json")
    assert project.statuses() == {"right": "pass"} and not project.report()["complete"]
    assert text in project.assay(2, "list", "--plugin", "broken.py")


def test_a_plugin_cant_end_the_program_with_success(project):
    project.write("kernels.py", "import os\nos._exit(0)\n")
    assert "ended the program" in project.assay(2, "list", "--plugin", "kernels.py")


def test_a_reference_that_raises_costs_only_its_op(project):
    project.write(
        "kernels.py", CUBE + '\n    assay.op(x=assay.tensor("n"), name="bad", framework="numpy")(lambda x: 1 / 0)\n'
    )
    project.config({"op": "bad"}, {"op": "cube"})
    assert "ZeroDivisionError" in project.assay(1, "run", "config.json", "--plugin", "kernels.py")
    assert project.statuses() == {"cpu": "error", "right": "pass"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_a_plugin_as_an_editor_saves_it(project, encoding):
    project.write("kernels.py", CUBE)
    source = (
        ("# coding: latin-1\n" if encoding == "latin-1" else "") + "# é\n" + (project.folder / "kernels.py").read_text()
    )
    (project.folder / "my kernels.v2.py").write_bytes(source.replace("\n", "\r\n").encode(encoding))
    assert "right" in project.assay(0, "describe", "cube", "--plugin", "my kernels.v2.py")


def test_a_plugins_prints_stay_out_of_json(project):
    project.write("kernels.py", CUBE + '\n    print("loading")\n')
    command = [sys.executable, "-m", "assay", "list", "--json", "--plugin", "kernels.py"]
    listed = json.loads(subprocess.run(command, cwd=project.folder, capture_output=True, check=True).stdout)
    assert "cube" in [each["name"] for each in listed["ops"]]


def test_edges_vary_parameters_and_layouts_and_shrink_a_failure(project):
    variants = """
    cube.variant("fixed_scale")(lambda x: 2 * x**3)
    cube.variant("ignores_strides", strided=True)(lambda x, scale: scale * x.ravel("K").reshape(x.shape) ** 3)
    cube.variant("ragged")(lambda x, scale: scale * x**3 * (np.arange(x.shape[1]) < 40).astype(x.dtype))
    """
    project.write("kernels.py", CUBE + variants)
    project.config({"op": "cube", "params": "edges", "edge_cases": 8})
    project.assay(1, "run", "config.json", "--plugin", "kernels.py")
    failures = {case["variant"]: case for case in reversed(project.report()["cases"]) if case["status"] == "fail"}
    assert sorted(failures) == ["fixed_scale", "ignores_strides", "ragged"]
    assert "scale=" in failures["fixed_scale"]["id"] and "transposed" in failures["ignores_strides"]["id"]
    assert failures["ragged"]["shrunk_config"]["experiments"][0]["params"]["cols"] == 41


def test_compiling_is_no_hang(project):
    project.write("triton/compiler/slow.py", "import time\ndef compile():\n    time.sleep(3)\n")
    variant = """
    import functools, runpy
    compile = functools.cache(runpy.run_path(os.path.abspath("triton/compiler/slow.py"))["compile"])
    cube.variant("compiles")(lambda x, scale: compile() or scale * x**3)
    """
    project.write("kernels.py", CUBE + variant)
    project.config({"op": "cube", "variants": "compiles"}, timeout_seconds=1.5, timing={"enabled": True})
    project.assay(0, "run", "config.json", "--plugin", "kernels.py", "--device", "cpu")
    assert max(project.report()["cases"][0]["timing"]["samples_ns"]) < 3e9


def test_pytorch_ops_and_variants_of_built_in_and_cpp_ops(project):
    source = """
    import math
    from typing import Literal
    import torch
    import assay

    @assay.op(
        logits=assay.tensor("rows", "vocab", grad=True),
        targets=assay.tensor("rows", indices="vocab"),
        w=assay.tensor("vocab", dtype="f32"),
        sizes={"rows": 8, "vocab": 50},
    )
    def loss(logits, targets, w, reduction: Literal["none", "sum"] = "none"):
        return torch.nn.functional.cross_entropy(logits * w, targets, reduction=reduction)

    loss.variant("itself")(loss.reference)
    loss.variant("forward_only")(lambda logits, targets, w, reduction: loss(logits, targets, w, reduction).detach())

    @assay.extend("softmax", "torch")
    def torch_softmax(x):
        return x.softmax(-1)

    assay.extend("softmax", "wrong_axis")(lambda x: x.softmax(0))
    """
    project.write("kernels.py", source)
    project.config(
        {"op": "loss", "dtype": ["f32", "bf16"], "params": {"reduction": ["none", "sum"]}},
        {"op": "softmax", "dtype": "bf16", "variants": ["torch", "wrong_axis"]},
    )
    project.assay(1, "run", "config.json", "--plugin", "kernels.py")
    assert {(case["variant"], case["pass"], case["status"]) for case in project.report()["cases"]} == {
        *[(variant, name, "pass") for variant in ("itself", "torch") for name in ("forward", "train")],
        *[("wrong_axis", name, "fail") for name in ("forward", "train")],
        ("forward_only", "forward", "pass"),
        ("forward_only", "train", "skipped"),
    }


def test_a_cpp_plugin_loads_too(project):
    library = Path(assay.__file__).parents[2] / "lib" / "libhazards.so"
    if not library.exists():
        pytest.skip("the C++ test plugins are not beside this package")
    project.write(
        "kernels.py", 'import assay\nassay.extend("any_copy", "mine", framework="numpy")(lambda x: x.copy())\n'
    )
    project.config({"op": "any_copy", "variants": ["cpu_right", "mine"]})
    project.assay(0, "run", "config.json", "--plugin", str(library), "--plugin", "kernels.py")
    assert project.statuses() == {"cpu_right": "pass", "mine": "pass"}


def test_a_gate_takes_an_older_file_or_checkout(project):
    variant = (
        "\n    import pace\n    cube.variant('paced')(lambda x, scale: time.sleep(pace.SECONDS) or scale * x**3)\n"
    )
    for side, seconds in (("old", 0.002), ("new", 0.02)):
        project.write(f"{side}/plugins/kernels.py", CUBE + variant)
        project.write(f"{side}/src/pace.py", f"SECONDS = {seconds}\n")
        project.write(f"{side}/pyproject.toml", "")
    project.config({"op": "cube", "variants": "paced"}, timing={"max_seconds": 0.01, "min_samples": 3, "mode": "hot"})
    gate = ["gate", "config.json", "--device", "cpu", "--threshold", "0.5", "--max-repeat", "8", "--plugin"]
    project.assay(4, *gate, "new/plugins/kernels.py", "--baseline", "old")
    hashes = [
        project.report(name)["environment"]["software"]["plugins"][0]
        for name in ("assay-baseline.json", "assay-report.json")
    ]
    assert hashes[0]["hash"] == hashes[1]["hash"] and hashes[0]["libraries_hash"] != hashes[1]["libraries_hash"]
    project.assay(0, *gate, "old/plugins/kernels.py", "--baseline", "new/plugins/kernels.py")
    assert "own checkout" in project.assay(2, *gate, "new/plugins/kernels.py", "--baseline", "new")


def test_a_plugin_that_changes_during_a_run_stops_it(project):
    variant = "\n    cube.variant('edits')(lambda x: open(__file__, 'a').write('#') and os.abort())\n"
    project.write("kernels.py", CUBE + variant)
    project.config({"op": "cube", "variants": ["edits", "right"]})
    assert "during the run" in project.assay(2, "run", "config.json", "--plugin", "kernels.py")


def test_the_library_loads_no_harness(project):
    source = """
    import sys
    import assay.torch, assay.minhash
    from assay.compat import libMHCUDA, warp_rna
    assert "assay._harness" not in sys.modules and "libassay_harness" not in open("/proc/self/maps").read()
    from assay.check.results import Result
    assert callable(assay.check) and assay.Result is Result and "bench" in dir(assay)
    """
    project.write("use.py", source)
    done = project.python("use.py")
    assert done.returncode == 0, done.stdout


def test_pytorchs_private_api_stands_in_one_module():
    private = re.compile(r"\btorch(\.\w+)*\._[a-zA-Z]|from torch\S* import .*\b_\w")
    sources = [
        file
        for folder, _, names in os.walk(Path(assay.__file__).parent, followlinks=True)
        if "share" not in Path(folder).parts
        for name in names
        if (file := Path(folder, name)).suffix == ".py"
    ]
    users = [file.name for file in sources if private.search(file.read_text().replace("assay.torch", ""))]
    assert users == ["_torch_private.py"]


def test_nothing_needs_pytorch(project):
    source = """
    import sys
    sys.modules["torch"] = None
    import numpy as np, assay
    assay.assert_correct(np.exp, np.exp, np.ones(4) / 3)
    """
    project.write("use.py", source)
    done = project.python("use.py")
    assert done.returncode == 0, done.stdout
