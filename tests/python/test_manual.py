"""The manual's Python examples run, and its links lead somewhere."""

import re
import runpy
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("kernels/*/README.md"), *ROOT.glob("examples/*/*.md")]
EXAMPLE = re.compile(r"(<!-- needs a GPU -->\n)?```python\n(.*?)```", re.DOTALL)


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [each for each in PAGES if EXAMPLE.search(each.read_text())], ids=name_of)
def test_a_pages_examples_run_as_one_program(project, page):
    examples = EXAMPLE.findall(page.read_text())
    for _, code in examples:
        compile(code, page, "exec")
    program = "\n".join(code for needs_gpu, code in examples if torch.cuda.is_available() or not needs_gpu)
    project.write("test_page.py", program)
    is_a_suite = re.search(r"def test_\w+\(assay_check\):\n", program)
    done = project.python("-m", "pytest", "-q") if is_a_suite else project.python("test_page.py")
    assert done.returncode == 0, done.stdout


def test_the_readme_catches_its_bug_in_ten_lines(tmp_path, capsys):
    example = EXAMPLE.search((ROOT / "README.md").read_text())[2]
    assert len(example.splitlines()) <= 10
    (tmp_path / "example.py").write_text(example)
    names = runpy.run_path(str(tmp_path / "example.py"))
    assert torch.allclose(names["kernel"](names["x"]), names["reference"](names["x"]))
    assert re.search(r'nan but should be .* say never="large"', capsys.readouterr().out)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
