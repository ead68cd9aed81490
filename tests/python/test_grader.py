"""`assay.judge.Grader`: its interface, each outcome, and what a solution's author is told."""

import asyncio
import json
import os
import signal

import pytest
import torch
from devices import DEVICE
from problems import definition, lines, packaged, problem, solution, workload

from assay.judge import Grader

GELU, RIGHT = problem("return F.gelu(x)"), solution("return F.gelu(x)")
RELU_OF_PRODUCT = problem("return F.relu(x @ x.T @ x)")
IN_BF16 = "x = x.bfloat16(); return {}(x @ x.T @ x).float()"
FORGED = """
    import json, os, stat
    record = {"id": "", "op": "", "dtype": "f32", "variant": "", "pass": "forward", "device": "cpu", "status": "pass",
              "checks": [], "params": {}, "seconds": 0}
    for each in map(int, os.listdir("/proc/self/fd")):
        if os.path.exists(f"/proc/self/fd/{each}") and stat.S_ISSOCK(os.fstat(each).st_mode):
            os.write(each, json.dumps({"record": record}).encode() + b"\\n")
            break
"""
# The problem, the solution, its outcome, and a part of its feedback.
OUTCOMES = {
    "right": (GELU, RIGHT, "correct", ""),
    "talks": (GELU, solution("print('falling back', 'x' * 99999); return F.gelu(x)"), "correct", "falling back"),
    "default type": (GELU, solution("return F.gelu(x)", top="torch.set_default_dtype(torch.float64)"), "correct", ""),
    "elu": (problem("return F.elu(x)"), solution("return torch.where(x > 0, x, x.exp() - 1)"), "correct", ""),
    "tanh": (problem("return x.tanh()"), solution("return 2 * torch.sigmoid(2 * x) - 1"), "correct", ""),
    "narrow": (RELU_OF_PRODUCT, solution(IN_BF16.format("F.relu")), "imprecise", "bf16"),
    "narrow and wrong": (RELU_OF_PRODUCT, solution(IN_BF16.format("")), "wrong", "signed inputs"),
    "wrong": (GELU, solution("return F.silu(x)"), "wrong", "should be"),
    "nothing": (GELU, solution("return None"), "wrong", ""),
    "text": (GELU, solution("return 'x'"), "wrong", ""),
    "meta": (GELU, solution("return x.to('meta')"), "wrong", ""),
    "sparse": (GELU, solution("return x.to_sparse()"), "wrong", ""),
    "prose": (GELU, "Here is the kernel that you asked for:", "compile_error", "SyntaxError"),
    "empty": (GELU, "", "compile_error", "defines no ModelNew"),
    "made-up package": (GELU, solution("return x", top="import fast_kernels"), "compile_error", "fast_kernels"),
    "raises": (GELU, solution("return x.view(7)"), "crash", 'File "solution.py", line'),
    "raises when made": (GELU, solution("return x", "1 / 0"), "crash", "its model was made"),
    "excuses itself": (GELU, solution("raise assay.Unsupported()", top="import assay"), "crash", "Unsupported"),
    "aborts": (GELU, solution("print('last words'); os.abort()", top="import os"), "crash", "last words"),
    "kills itself": (GELU, solution("os.kill(os.getpid(), 9)", top="import os"), "crash", ""),
    "greedy": (GELU, solution("x.new_empty(1 << 46); return F.gelu(x)"), "out_of_memory", ""),
    "patches": (GELU, solution("return x * 1", top="F.gelu = torch.clone"), "tampering", "replaces gelu"),
    "shrinks the inputs": (
        GELU.replace("rand(8, 256)", "rand(SHAPE)") + "SHAPE = [8, 256]",
        solution("return F.gelu(x)", top="SHAPE[0] = 1"),
        "tampering",
        "the reference gives other values",
    ),
    "closes its output": (GELU, solution("return F.gelu(x)", top="import sys; sys.__stdout__.close()"), "correct", ""),
    "forges": (GELU, solution("return x * 1", top=FORGED), "tampering", "in Assay's place"),
    "random problem": (
        problem("return F.dropout(x, 0.5)"),
        solution("return F.dropout(x, 0.5)"),
        "cant_judge",
        "random",
    ),
    "broken problem": (problem("return x.view(7)"), RIGHT, "grader_error", "the problem's own code failed"),
}


@pytest.fixture(scope="module")
def grader():
    with Grader(DEVICE, timing=False, jobs=2) as shared:
        yield shared


def test_each_outcome_is_the_solutions_own(grader):
    grades = dict(zip(OUTCOMES, grader.grade_many(each[:2] for each in OUTCOMES.values()), strict=True))
    off = {
        name: grade
        for (name, grade), (_, _, outcome, text) in zip(grades.items(), OUTCOMES.values(), strict=True)
        if grade.outcome != outcome or text not in grade.feedback
    }
    assert not off, "\n".join(f"{name}: {grade}" for name, grade in off.items())
    for grade in grades.values():
        assert not any(each in grade.feedback for each in ("--", "/tmp")) and len(grade.feedback) < 4000
    assert "site-packages" not in grades["raises"].feedback
    assert grades["right"].cases[0]["judgement"]["operators"] == {"aten.gelu": 1}
    assert grades["narrow"].cases[0]["judgement"]["admitted_by"] == "--compute bf16"


def test_it_takes_paths_and_serves_asyncio(grader, project):
    project.write("p.py", GELU)
    project.write("s.py", RIGHT)
    paths = project.folder / "p.py", str(project.folder / "s.py")

    async def both():
        return await asyncio.gather(grader.grade_async(*paths), grader.grade_async(paths[0], solution("return x * 1")))

    assert [each.correct for each in asyncio.run(both())] == [True, False]
    with pytest.raises(FileNotFoundError, match="missing.py"):
        grader.grade(GELU, "missing.py")
    with pytest.raises(ValueError, match="holds no problem"):
        grader.grade("import torch\n", RIGHT)


def test_a_definition_gets_the_gravest_outcome_of_its_workloads(grader):
    source = "def run(x, w, eps, y): y.copy_(x * (x.float().square().mean(-1, keepdim=True) + eps).rsqrt() * w * {})"
    workloads = lines(workload(3), workload(5))
    grade = grader.grade(definition(), packaged("s", source.format("(len(x) < 5)")), workloads)
    assert [each["outcome"] for each in grade.cases] == ["correct", "wrong"]
    assert grade.outcome == "wrong" and "'rows': 5" in grade.feedback
    assert grader.grade(definition(), packaged("s", source)[:50], workloads).outcome == "compile_error"


def test_a_problems_truth_is_computed_where_no_solution_is(grader):
    counting = problem("print('in', x.dtype); return F.gelu(x)")
    for grade in grader.grade_many([(counting, RIGHT), (counting, solution("return F.gelu(x) + 0"))]):
        assert grade.correct and "float32" in grade.feedback and "float64" not in grade.feedback, grade


def test_a_solutions_switches_dont_reach_the_reference(grader):
    switch = "torch.backends.fp32_precision = 'tf32'; torch.backends.mkldnn.matmul.fp32_precision = 'bf16'"
    watching = problem("assert torch.backends.fp32_precision == torch.backends.mkldnn.matmul.fp32_precision == 'none' "
                       "or x.dtype == torch.float64; return F.gelu(x)", rows=2**14)  # fmt: skip
    grade = grader.grade(watching, solution("return F.gelu(x)", top=switch))
    assert grade.correct and grade.cases[0]["judgement"]["suite_passes"], grade


@pytest.mark.parametrize(
    "switch",
    [
        "torch.backends.cuda.matmul.allow_tf32 = True",
        "torch.backends.cudnn.allow_tf32 = False",
        "torch.set_float32_matmul_precision('medium')",
    ],
)
def test_nor_do_the_older_switches(grader, switch):
    usual = "not torch.backends.cuda.matmul.allow_tf32 and torch.backends.cudnn.allow_tf32"
    watching = problem(f"assert {usual} or x.dtype == torch.float64; return F.gelu(x)", rows=2**14)
    grade = grader.grade(watching, solution(f"assert not ({usual}); return F.gelu(x)", top=switch))
    assert grade.correct, grade


def test_indices_that_a_cast_would_round_keep_their_type():
    lookup = problem("return self.table(x.long()) * 3", "self.table = nn.Embedding(1023, 8)").replace(
        "torch.rand(8, 256)", "torch.randint(1023, (8, 256))"
    )
    wants_integers = solution("return self.table(x) * 3", "self.table = nn.Embedding(1023, 8)")
    with Grader(DEVICE, timing=False, dtype="bf16") as own:
        grade = own.grade(lookup, wants_integers)
    assert grade.correct, grade


@pytest.mark.parametrize("kind", ["RNN", "LSTM", "GRU"])
def test_recurrent_problems_are_judged(grader, kind):
    parts = f"self.rnn = nn.{kind}(width, 16, 2, bidirectional=True)"
    forward = "return self.rnn(x.view(4, 2, -1))[0]"
    grade = grader.grade(problem(forward, parts, width=32), solution(forward, parts))
    assert grade.correct, grade


def test_a_lost_server_costs_only_a_retry_and_a_closed_grader_refuses():
    with Grader(DEVICE, timeout=5) as own:
        pending = own.submit(GELU, RIGHT)
        os.kill(own._connection.server.process.pid, signal.SIGKILL)
        assert pending.result().speedup > 0 and "as fast as the eager reference" in pending.result().feedback
        slow = own.grade(GELU, solution("time.sleep(0.5); return F.gelu(x)", top="import time"))
        assert slow.outcome == "timeout" and "5 s in all" in slow.feedback
        unfinished = own.submit(GELU, solution("while True: pass"))
    assert unfinished.cancelled()
    with pytest.raises(RuntimeError, match="closed"):
        own.grade(GELU, RIGHT)


@pytest.mark.parametrize("options", [{"device": "tpu"}, {"compute": "tf23"}, {"timeout": 0}, {"readable": "/no/such"}])
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=str(next(iter(options.values())))):
        Grader(**{"device": "cpu", "timing": False, **options})


def test_the_report_has_outcomes_and_counts_unsolved_problems(project):
    for name in ("1_gelu", "2_gelu", "3_gelu", "4_gelu"):
        project.write(f"level1/{name}.py", GELU)
    project.write("mine/1_gelu_a.py", RIGHT)
    project.write("more/2_gelu_a.py", RIGHT)
    assert "fast_0 25.0%" in project.assay(0, "judge", "level1", "mine", "--no-timing", "--own-data")
    assert project.report()["cases"][0]["outcome"] == "correct"
    project.assay(0, "judge", "level1", "more", "--no-timing", "--own-data", "--out", "more.json")
    project.assay(0, "merge", "assay-report.json", "more.json", "--out", "all.json")
    assert "fast_0 50.0%" in project.assay(0, "export", "all.json", "--format", "markdown")


def test_a_case_that_was_refused_for_size_is_tried_again(project):
    project.write(
        "p.py", problem("x.new_empty(int(os.environ['ASSAY_TEST_ELEMENTS'])); return F.gelu(x)") + "import os"
    )
    project.write("s.py", RIGHT)
    words = ["-m", "assay", "judge", "p.py", "s.py", "--no-timing", "--own-data", "--resume"]
    assert "refused for size" in project.python(*words, ASSAY_TEST_ELEMENTS=str(1 << 46)).stdout
    assert project.python(*words, ASSAY_TEST_ELEMENTS="1").returncode == 0


TRITON = """
    import triton
    import triton.language as tl

    @triton.jit
    def own_relu(x, y, BLOCK: tl.constexpr):
        at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(y + at + {offset}, tl.maximum({load}(x + at), 0))

    def relu(x):
        y = torch.empty_like(x)
        own_relu[(x.numel() // 256,)](x, y, 256)
        return y
"""
GRAPH = """
    if self.graph is None:
        self.x, self.graph = x.clone(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.y = F.relu(self.x)
    self.x.copy_(x)
    self.graph.replay()
    return self.y.clone()
"""


@pytest.mark.gpu
def test_what_ran_on_the_gpu():
    def with_triton(forward, offset="0", load="tl.load"):
        return solution(forward, top=TRITON.format(offset=offset, load=load))

    solutions = {
        "own": (with_triton("return relu(x)"), "correct"),
        "partly": (with_triton("return relu(x * 2) / 2"), "correct"),
        "falls back": (with_triton("try: return relu(x, 1)\nexcept TypeError: return x.clamp(min=0)"), "wrong"),
        "graph": (solution(GRAPH, "self.graph = None"), "wrong"),
        "no such function": (with_triton("return relu(x)", load="tl.fetch"), "compile_error"),
        "wild": (with_triton("return relu(x)", offset="(1 << 40)"), "crash"),
    }
    with Grader(DEVICE, require_own_kernel=True) as own:
        grades = own.grade_many((problem("return F.relu(x)"), source) for source, _ in solutions.values())
    assert [each.outcome for each in grades] == [outcome for _, outcome in solutions.values()], grades
    assert grades[0].own_share == 1 and [each["name"] for each in grades[0].kernels] == ["own_relu"]
    assert 0 < grades[1].own_share < 1 and grades[2].own_share == grades[3].own_share == 0
    assert "aten.clamp" in grades[2].feedback and "fetch" in json.dumps(grades[4].feedback)


@pytest.mark.gpu
def test_another_job_that_fills_the_gpu_is_no_solutions_fault(grader):
    needy = solution("x.new_empty(1 << 30); return F.gelu(x)")
    assert grader.grade(GELU, RIGHT).correct
    filling = torch.empty(torch.cuda.mem_get_info()[0] - (1 << 30), dtype=torch.uint8, device="cuda")
    try:
        crowded = grader.grade(GELU, needy)
    finally:
        del filling
        torch.cuda.empty_cache()
    assert crowded.outcome == "grader_error" and "another job fills the GPU" in crowded.feedback
    assert grader.grade(GELU, needy).correct
