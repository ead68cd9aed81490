"""A red gate names the cause of each planted slowdown."""

import json
import re
import shutil
from pathlib import Path
from urllib.parse import unquote

import pytest

TESTS = """
    import functools
    import pytest, torch
    from slowdowns import CAUSES

    SLOW = {}

    @pytest.mark.parametrize("name", CAUSES)
    def test_cause(assay_check, name):
        kernel, reference, count, _ = CAUSES[name]
        x = torch.randn(count, device="cuda")
        assay_check(functools.partial(kernel, SLOW), reference, x, compute="tf32", edges=False)
"""
SEEN_WITHOUT_COUNTERS = {"copy", "host", "wait", "chunks", "grid", "shared", "spills"}


def rightly_named(project, causes):
    printed = project.assay(4, "compare", "assay-baseline.json", "assay-report.json")
    sentences = dict(re.findall(r"test_cause\[(\w+)\].*\n +Likeliest cause: (.*)", unquote(printed)))
    print(printed)
    return {name for name, sentence in sentences.items() if causes[name][-1] in sentence.partition(", which takes")[0]}


@pytest.mark.gpu
def test_the_first_sentence_names_the_cause(project):
    pytest.importorskip("cupy")
    from slowdowns import CAUSES

    shutil.copy(Path(__file__).with_name("slowdowns.py"), project.folder)
    project.write("test_causes.py", TESTS.format(False))
    project.commit()
    project.write("test_causes.py", TESTS.format(True))
    printed = project.python("-m", "pytest", "--assay-gate", "main").stdout
    assert f"{len(CAUSES)} failed" in printed, printed
    assert "the same machine code" in printed
    named = rightly_named(project, CAUSES)
    has_counters = "no counters" not in printed
    assert (project.folder / "assay-baseline.ncu-rep").is_file() == has_counters

    for name in ("assay-baseline.json", "assay-report.json"):
        report = project.report(name)
        for case in report["cases"]:
            case.pop("profile", None)
        project.write(name, json.dumps(report))
    assert rightly_named(project, CAUSES) >= SEEN_WITHOUT_COUNTERS
    assert named == set(CAUSES) or not has_counters
