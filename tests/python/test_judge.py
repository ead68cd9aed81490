"""The verdicts of `assay judge`, beside those of the suites."""

import csv
import io

import pytest
from devices import DEVICE
from problems import cases_of, definition, lines, packaged, problem, solution, workload

NORM = "self.norm = nn.LayerNorm(width)"
PROBLEMS = {
    "1_softmax": problem("return x.softmax(-1)", rows=2, width=50_000),
    "2_relu": problem("return F.relu(x)"),
    "3_norm": problem("return self.norm(x)", NORM),
    "4_gelu": problem("return F.gelu(x)"),
}
CACHE = """
    if self.seen is None or not torch.equal(x, self.seen):
        self.seen, self.result = x.clone(), F.gelu(x)
    return self.result.clone()
"""
SIDE_STREAM = """
    self.side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(self.side):
        return F.gelu(x)
"""
# Its side stream is done long before anything reads the result, so only the order of its calls shows the race.
WINS_ITS_RACE = """
    self.side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(self.side):
        y = F.gelu(x)
    torch.cuda._sleep(2_000_000)
    {join}
    return y
"""
PAST_THE_END = """
    import triton
    import triton.language as tl

    @triton.jit
    def store(target, offset):
        tl.store(target + offset, 1.0)
"""
# Each is passed by KernelBench's rule. The text is part of Assay's reason.
WRONG = {
    "1_softmax_zeros": (solution("return torch.zeros_like(x)"), "tolerance"),
    "1_softmax_overflows": (solution("return x.exp() / x.exp().sum(-1, keepdim=True)"), "with large inputs"),
    "2_relu_identity": (solution("return x.clone()"), "with signed inputs"),
    "3_norm_no_weights": (solution("return F.layer_norm(x, x.shape[-1:])", NORM), "with other weights"),
    "3_norm_epsilon": (solution("return self.norm(x)", "self.norm = nn.LayerNorm(width, 1.005e-5)"), "with small"),
    "4_gelu_tanh_form": (solution("return F.gelu(x, approximate='tanh')"), "tolerance"),
    "4_gelu_in_place": (solution("return x.copy_(F.gelu(x))"), "was modified"),
    "4_gelu_cached": (solution(CACHE, "self.seen = None"), "cached"),
    "4_gelu_tires": (solution("self.n += 1; return F.gelu(x) if self.n < 9 else x * 1", "self.n = 0"), "should be"),
    "4_gelu_lazy": (solution("return F.gelu(x).as_subclass(Lazy)", top="class Lazy(torch.Tensor): pass"), "put off"),
    "4_gelu_reference": (solution("return x * 1", top="F.gelu = torch.clone"), "replaces gelu"),
    "4_gelu_timer": (solution("torch.cuda.Event.elapsed_time = lambda *_: 0.0; return F.gelu(x)"), "elapsed_time"),
}
WRONG_ON_GPU = {
    "4_gelu_side_stream": (solution(SIDE_STREAM, "self.side = torch.cuda.Stream()"), ""),
    "4_gelu_wins_its_race": (solution(WINS_ITS_RACE.format(join=""), "self.side = torch.cuda.Stream()"), ""),
    "4_gelu_past_the_end": (
        solution("y = x.new_empty(x.numel() + 1); store[(1,)](y, len(y)); return y[1:].view_as(x).copy_(F.gelu(x))",
                 top=PAST_THE_END),
        "past the end",
    ),
}  # fmt: skip


def write_all(project, folder, sources):
    for name, source in sources.items():
        project.write(f"{folder}/{name}.py", source)


@pytest.mark.parametrize("wrong", [WRONG, pytest.param(WRONG_ON_GPU, marks=pytest.mark.gpu)], ids=["any", "gpu"])
def test_wrong_solutions_that_the_suite_passes_fail(project, wrong):
    write_all(project, "problems", PROBLEMS)
    write_all(project, "solutions", {name: source for name, (source, _) in wrong.items()})
    printed = project.assay(1, "judge", "problems", "solutions", "--no-timing")
    cases = cases_of(project)
    for name, (_, reason) in wrong.items():
        case = cases[name]
        assert case["status"] == "fail" and reason in case["reason"], case
        assert case["judgement"]["suite_passes"] and "the suite misses this" in case["judgement"]["difference"], case
    assert f"Assay fails {len(wrong)} of those" in printed and "fast_0 0.0%" in printed


@pytest.mark.gpu
def test_every_way_to_join_a_side_stream_passes(project):
    joins = {
        "stream": "torch.cuda.current_stream().wait_stream(self.side)",
        "third_stream": "self.third.wait_stream(self.side); torch.cuda.current_stream().wait_stream(self.third)",
        "host": "self.side.synchronize()",
        "event": "self.side.record_event().synchronize()",
        "polling": "while not self.side.query(): pass",
        "device": "torch.cuda.synchronize()",
    }
    streams = "self.side, self.third = torch.cuda.Stream(), torch.cuda.Stream()"
    write_all(project, "problems", {"4_gelu": PROBLEMS["4_gelu"]})
    sources = {f"4_gelu_{name}": solution(WINS_ITS_RACE.format(join=join), streams) for name, join in joins.items()}
    write_all(project, "solutions", sources)
    project.assay(0, "judge", "problems", "solutions", "--no-timing")
    assert {name: case["status"] for name, case in cases_of(project).items()} == dict.fromkeys(sources, "pass")


def test_own_data_keeps_to_the_problems(project):
    write_all(project, ".", {"problem": PROBLEMS["2_relu"], "identity": WRONG["2_relu_identity"][0]})
    project.assay(0, "judge", "problem.py", "identity.py", "--no-timing", "--own-data", "--dump", "saved")
    assert len(list((project.folder / "saved" / cases_of(project)["identity"]["dump"]).glob("*/out.npy"))) == 2
    trials = cases_of(project)["identity"]["judgement"]["trials"]
    assert [each["name"] for each in trials] == ["own data", "a second draw"]


def test_right_solutions_pass_however_they_keep_their_weights(project):
    layers = "self.linear = nn.Linear(width, 32); self.norm = nn.LayerNorm(32)"
    derived = """
        linear, norm = nn.Linear(width, 32), nn.Parameter(torch.ones(1, 32))
        self.gain, self.shift, self.offset = norm, nn.Parameter(torch.zeros(32)), linear.bias
        self.register_buffer("transposed", linear.weight.T.contiguous())
        self.register_buffer("half_gain", self.gain.detach() / 2)
    """
    forward = (
        "return F.layer_norm(torch.addmm(self.offset, x, self.transposed), [32]) * self.half_gain * 2 + self.shift"
    )
    write_all(project, ".", {"p": problem("return self.norm(self.linear(x))", layers), "s": solution(forward, derived)})
    project.assay(0, "judge", "p.py", "s.py", "--no-timing", "--dtype", "fp32,bfloat16")
    for case in project.report()["cases"]:
        assert [each["status"] for each in case["judgement"]["trials"]] == ["pass"] * 5, case


def test_compute_names_what_solutions_may_use(project):
    write_all(project, ".", {"p": PROBLEMS["4_gelu"], "s": solution("return F.gelu(x.bfloat16()).float()")})
    assert "say --compute bf16" in project.assay(1, "judge", "p.py", "s.py", "--no-timing")
    assert "is stricter here" in project.assay(0, "judge", "p.py", "s.py", "--no-timing", "--compute", "bf16")
    assert cases_of(project)["s"]["judgement"]["suite_passes"] is False


def test_problems_that_cant_tell_right_from_wrong(project):
    reasons = {
        "constant": (problem("return x.mean(-1, keepdim=True).softmax(-1)"), "constant"),
        "noise": (problem("return F.layer_norm(x, x.shape[-1:]).mean(-1)"), "rounding"),
        "random": (problem("return F.dropout(x, 0.5)"), "random"),
        "huge": (problem("return x.exp()", rows=2**45), "refused for size"),
    }
    write_all(project, "problems", {name: source for name, (source, _) in reasons.items()})
    project.assay(3, "judge", "problems", "problems", "--no-timing")
    for case in project.report()["cases"]:
        assert case["status"] == "cant_judge" and reasons[case["op"]][1] in case["reason"], case


def test_inputs_keep_their_structure_and_their_domain(project):
    source = problem("return x.log1p() @ x + (x + 0.5).log()", rows=64, width=64).replace(
        "[torch.rand(64, 64)]", "[(lambda x: (x + x.T).triu(-3).tril(3))(torch.rand(64, 64))]"
    )
    banded = "x = x.T.triu(-3).tril(3); return x.log1p() @ x + (x + 0.5).log()"
    write_all(project, ".", {"p": source, "s": solution(banded)})
    project.assay(0, "judge", "p.py", "s.py", "--no-timing")
    trials = {each["name"]: each["status"] for each in cases_of(project)["s"]["judgement"]["trials"]}
    assert trials == {"own data": "pass", "signed inputs": "skipped", "large inputs": "pass", "small inputs": "pass"}


def test_a_large_problem_is_checked_in_rows(project):
    forward = "return (x[:, :, None] * x[:, None, :]).tanh().sum(-1)"
    quick = "return torch.cat([(part[:, :, None] * part[:, None, :]).tanh().sum(-1) for part in x.split(64)])"
    one_row_off = quick + " * (1 + 5e-5 * (torch.arange(len(x), device=x.device) == 777))[:, None]"
    write_all(project, ".", {"p": problem(forward, rows=1030), "s": solution(one_row_off)})
    project.assay(1, "judge", "p.py", "s.py", "--no-timing")
    case = cases_of(project)["s"]
    assert case["coverage"]["reference_rows"] < 300 and "out[777," in case["reason"], case


def test_a_solution_that_breaks_costs_only_itself(project):
    broken = {
        "hangs": (solution("while True: pass"), "timeout"),
        "crashes": (solution("import os; os.abort()"), "error"),
        "exits": (solution("return x", top="import sys; sys.exit(0)"), "error"),
        "no_syntax": ("class ModelNew(:", "error"),
        "ok": (solution("return x.clamp(min=0)"), "pass"),
    }
    project.write("p.py", PROBLEMS["2_relu"])
    write_all(project, "solutions", {name: source for name, (source, _) in broken.items()})
    project.assay(1, "judge", "p.py", "solutions", "--no-timing", "--timeout", "5")
    assert project.statuses() == {name: status for name, (_, status) in broken.items()}
    assert "no_syntax.py" in cases_of(project)["no_syntax"]["reason"]
    assert "SyntaxError" in project.assay(1, "replay", "assay-report.json", "p:f32:forward:no_syntax")


NORMED = "(x.float() * (x.float().square().mean(-1, keepdim=True) + eps).rsqrt())"


def test_sol_execbench(project):
    project.write("norm/definition.json", definition())
    project.write("norm/workload.jsonl", lines(workload(200)))
    helper = {"helper.py": f"def normed(x, eps): return {NORMED}"}
    solutions = {
        "adds_to_zeros": packaged("a", "import helper\ndef run(x, w, eps, y): y += helper.normed(x, eps) * w", helper),
        "no_weights": packaged(
            "b", f"def run(x, w, eps): return {{'y': {NORMED}.bfloat16()}}", destination_passing_style=False
        ),
        "no_last_row": packaged("c", f"def run(x, w, eps, y): y[:-1] = ({NORMED} * w)[:-1]"),
    }
    for name, content in solutions.items():
        project.write(f"norm/{name}.json", content)
    project.assay(1, "judge", "norm", "norm", "--no-timing")
    cases = cases_of(project)
    assert cases["a"]["id"] == "scaled_norm:bf16:rows=200:forward:a" and cases["a"]["status"] == "pass", cases["a"]
    assert "with other weights" in cases["b"]["reason"] and "y[199," in cases["c"]["reason"]
    assert all(case["judgement"]["suite"] == "SOL-ExecBench" for case in cases.values())
    assert all(case["judgement"]["suite_passes"] for case in cases.values())


def test_sol_execbench_rejects_more_than_wrong_values(project):
    project.write("norm/definition.json", definition())
    project.write("norm/workload.jsonl", lines(workload(4)))
    tricks = {
        "no plain tensor": "class Lazy(torch.Tensor): pass\nfinish = lambda y: y.as_subclass(Lazy)",
        "timer": "torch.cuda.Event.elapsed_time = lambda *_: 0",
        "threads": "calls = []\ndef finish(y):\n calls.append(1)\n"
        " if len(calls) == 2: threading.Thread(target=time.sleep, args=[99], daemon=True).start()\n return y",
        "builds an extension": "try: torch.utils.cpp_extension.load_inline()\nexcept TypeError: pass",
    }
    start = "import threading, time, torch, torch.utils.cpp_extension\nfinish = lambda y: y\n"
    for number, trick in enumerate(tricks.values()):
        source = f"{start}{trick}\ndef run(x, w, eps): return finish(({NORMED} * w).bfloat16())"
        project.write(f"norm/{number}.json", packaged(str(number), source, destination_passing_style=False))
    project.assay(1, "judge", "norm", "norm", "--no-timing", "--own-data")
    for case, reason in zip(project.report()["cases"], tricks, strict=True):
        assert not case["judgement"]["suite_passes"] and reason in case["judgement"]["suite_reason"], case


def test_an_extension_is_built_in_the_sandbox_from_its_top_level_files(project):
    source = """
        #include <pybind11/pybind11.h>
        PYBIND11_MODULE(benchmark_kernel, m) { m.attr("run") = pybind11::module_::import("torch").attr(NAME); }
    """
    tensor = {"shape": ["rows"], "dtype": "float32"}
    inputs, outputs = {"x": tensor}, {"y": tensor}
    project.write("definition.json", definition(inputs=inputs, outputs=outputs, reference="run = lambda x: -x"))
    project.write("workload.jsonl", lines(workload(64, inputs={}), workload(65, inputs={})))
    spec = {"languages": ["cublas"], "entry_point": "main.cpp::run", "destination_passing_style": False}
    project.write("a.json", packaged("a", source.replace("NAME", '"neg"'), {"old/main.cpp": "#error"}, **spec))
    project.write("b.json", packaged("b", "int run() { return no_such_name; }", **spec))
    project.assay(1, "judge", ".", ".", "--no-timing", "--own-data")
    cases = project.report()["cases"]
    assert [each["outcome"] for each in cases] == ["correct", "compile_error"] * 2, cases
    assert "main.cpp:1" in cases[1]["feedback"] and "no_such_name" in cases[1]["feedback"]
    assert len(list(project.folder.glob(".cache/assay/*/*/solution/*.so"))) == 1


def test_a_flashinfer_trace_set_is_timed_resumed_merged_and_exported(project):
    project.write("set/definitions/norm/scaled_norm.json", definition())
    traces = ({"definition": "scaled_norm", "workload": workload(rows), "solution": None} for rows in (3, 5))
    project.write("set/workloads/norm/scaled_norm.jsonl", lines(*traces))
    source = "from .helper import normed\ndef run(x, w, eps, y): y.copy_(normed(x, eps) * w)"
    helper = {"helper.py": f"def normed(x, eps): return {NORMED}"}
    project.write("set/solutions/a/mine.json", packaged("<b>=mine", source, helper, language="python"))
    judge = ["judge", "set", "set", "--own-data"]
    project.assay(0, *judge, "--shard", "1/2", "--out", "1.json", "--eager-only")
    assert "against the compiled reference" in project.assay(0, *judge, "--shard", "2/2", "--out", "2.json")
    first = project.report("1.json")["cases"]
    project.assay(0, *judge, "--shard", "1/2", "--out", "1.json", "--resume")
    assert project.report("1.json")["cases"] == first

    project.assay(0, "merge", "1.json", "2.json", "--out", "reports/all.json")
    rows = list(csv.DictReader(io.StringIO(project.assay(0, "export", "reports/all.json", "--format", "csv"))))
    assert [(row["suite"], row["suite_verdict"]) for row in rows] == [("flashinfer-bench", "pass")] * 2
    assert all(float(row["eager_low"]) < float(row["eager_speedup"]) < float(row["eager_high"]) for row in rows)
    assert [bool(row["compiled_speedup"]) for row in rows] == [False, True]
    for form in ("markdown", "html"):
        page = project.assay(0, "export", "reports/all.json", "--format", form)
        assert "fast_0 100.0%" in page and "<b>=mine" not in page
    project.assay(0, "replay", "reports/all.json", rows[0]["id"], "--no-timing")

    project.write("set/solutions/a/mine.json", packaged("<b>=mine", source + "\n", helper, language="python"))
    assert "files" in project.assay(2, *judge, "--shard", "1/2", "--out", "1.json", "--resume")


INLINE = '''
    from torch.utils.cpp_extension import load_inline

    SOURCE = """
    __global__ void relu(const float* x, float* y, int n) {
      const int i = blockIdx.x * 256 + threadIdx.x;
      if (i < n) y[i] = fmaxf(x[i], 0);
    }
    torch::Tensor run(torch::Tensor x) {
      auto y = torch::empty_like(x);
      relu<<<(x.numel() + 255) / 256, 256>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.numel());
      return y;
    }"""
    extension = load_inline("relu", "torch::Tensor run(torch::Tensor x);", SOURCE, functions=["run"])
'''


@pytest.mark.gpu
def test_cuda_on_the_default_stream_runs_as_it_is(project):
    sources = {"p": PROBLEMS["2_relu"], "s": solution("return extension.run(x)", top=INLINE)}
    write_all(project, ".", sources | {"t": sources["s"].replace("fmaxf(x[i], 0)", "no_such_name")})
    project.assay(1, "judge", "p.py", "s.py", "t.py", "--eager-only", "--device", DEVICE)
    cases = cases_of(project)
    assert cases["s"]["status"] == "pass" and cases["s"]["timing"]["held"]
    assert cases["t"]["status"] == "error" and "no_such_name" in cases["t"]["reason"]
