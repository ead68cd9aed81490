"""What happens beside releases that are too old. tests/packaging/versions.sh tries real ones at both ends."""

import pytest

USES = {
    "a check": "assay.check(torch.relu, torch.relu, torch.ones(3))",
    "the library": "import assay.torch",
}


@pytest.mark.parametrize("use", USES)
def test_an_old_pytorch_is_refused_by_name(project, use):
    done = project.python("-c", f"import assay, torch; torch.__version__ = '2.8.1+cu126'; {USES[use]}")
    assert "ImportError: Assay needs PyTorch 2.9 or later, but this is 2.8.1+cu126" in done.stdout


def test_an_old_pytest_loses_only_the_tests_that_use_assay(project):
    project.write("test_some.py", "def test_other(): pass\ndef test_own(assay_check): pass\n")
    older = "pytest.version_tuple, pytest.__version__ = (6, 2, 5), '6.2.5'; del pytest.StashKey"
    only_assay = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "pytest_assay"}
    done = project.python("-c", f"import pytest; {older}; pytest.main(['-q'])", **only_assay)
    assert "needs pytest 7.4 or later, but this is 6.2.5" in done.stdout
    assert "1 passed, 1 error" in done.stdout
