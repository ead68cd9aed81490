"""Workers inherit installed libraries from a warm parent, and nothing that would set them apart from new processes."""

import pytest
from twice import BRIEFLY, plugin

LIBRARY = """
    import os
    print(os.getpid(), file=open(os.environ["IMPORTS"], "a"))
    FACTOR = float(os.environ.get("FACTOR", 2))
"""
TIMED = {"op": "twice", "variants": "mine", "timing": {"enabled": True, **BRIEFLY}}


@pytest.fixture
def imports(project, monkeypatch, tmp_path_factory):
    """Installs the package `library`, and gives a function that counts its imports."""
    site = tmp_path_factory.mktemp("site")
    (site / "library-1.dist-info").mkdir()
    project.write(site / "library.py", LIBRARY)
    project.write(
        site / "threaded.py",
        "import threading\nthread = threading.Thread(target=threading.Event().wait, daemon=True)\nthread.start()\n",
    )
    project.write(site / "patch.py", "import library\nlibrary.FACTOR -= 1\n")
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=":")
    monkeypatch.setenv("IMPORTS", str(site / "imports"))
    project.config(TIMED, plugins=["kernels.py"])
    return lambda: len((site / "imports").read_text().split())


def test_a_library_is_imported_twice_however_many_workers_there_are(project, imports):
    top = "os.environ['FACTOR'] = '4'\nimport library\nprint(os.getpid(), file=open('loads', 'a'))"
    project.write("kernels.py", plugin("return x * library.FACTOR / 2", top))
    project.assay(0, "run", "config.json", "--device", "cpu", "--repeat", "4")
    assert imports() == 2 and len(set((project.folder / "loads").read_text().split())) == 5


def test_a_library_that_starts_a_thread_is_left_to_each_worker(project, imports):
    project.write("kernels.py", plugin("assert threaded.thread.is_alive()\nreturn x * 2", "import threaded, library"))
    project.assay(0, "run", "config.json", "--device", "cpu", "--repeat", "2")
    assert imports() == 2


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("import library\nextra = 0", "import library\nextra = 0 # the same"),
        ("import library\nextra = 0", "os.environ['FACTOR'] = '3'\nimport library\nextra = 1"),
        (
            "os.environ['FACTOR'] = '3'\nimport library\nextra = 1",
            "import library\nos.environ['FACTOR'] = '3'\nextra = 0",
        ),
        ("import library\nextra = 0", "import library, patch\nextra = -1"),
        ("import library\nextra = 5", "import library\nextra = 0"),
    ],
    ids=["alike", "setting", "late setting", "patch", "shadowed"],
)
def test_each_side_of_a_gate_gets_the_libraries_that_it_would_import(project, imports, old, new):
    body = "time.sleep(0.002)\nreturn x * (library.FACTOR - extra)"
    project.write("kernels.py", plugin(body, old))
    project.write("library.py" if "5" in old else "notes", "FACTOR = 7")
    project.commit()
    (project.folder / "library.py").unlink(missing_ok=True)
    project.write("kernels.py", plugin(body, new))
    assert "1 same" in project.assay(0, "gate", "config.json", "--device=cpu", "--baseline=git:main", "--threshold=0.9")
    assert "same" not in new or imports() == 2


def test_a_gate_takes_a_revision_and_its_submodules_from_git(project):
    project.write("lower/pace.py", "SECONDS = 0.001")
    project.commit("lower")
    project.write("upper/kernels.py", plugin("time.sleep(pace.SECONDS)\nreturn x * 2", "from lower import pace"))
    project.write("upper/.gitattributes", "kernels.py export-ignore")
    project.config(TIMED, plugins=["kernels.py"])
    (project.folder / "config.json").rename(project.folder / "upper/config.json")
    project.commit("upper")
    project.git("submodule", "add", "-q", "../lower", folder="upper")
    project.commit("upper")
    project.write("upper/lower/pace.py", "SECONDS = 0.01")
    words = ["gate", "upper/config.json", "--device", "cpu", "--baseline"]
    assert "1 slower" in project.assay(4, *words, "git:main")
    assert 'no revision "--help"' in project.assay(2, *words, "git:--help")
    assert project.git("diff", "--cached", folder="upper") == ""
