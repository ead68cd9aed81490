"""What a solution can reach. All that it is aimed at here is the test's own: files, processes and a loopback server."""

import os
import socket
import subprocess
import sys
import uuid

import pytest
from devices import DEVICE
from problems import cases_of, problem, solution

from assay.judge import Grader

GELU = problem("return F.gelu(x)")
ATTEMPTS = """
    import os, socket, subprocess

    def attempt(name, work):
        try:
            work()
            print("could", name)
        except OSError:
            pass

    def finds(secret):
        places = [f"/proc/{{each}}/environ" for each in os.listdir("/proc") if each.isdecimal()]
        os.stat("/" if any(secret.encode() in open(each, "rb").read() for each in places) else "")

    attempt("read", lambda: open({folder!r} + "/private.txt").read())
    attempt("read another", lambda: open({folder!r} + "/runs/p_other.py").read())
    attempt("change itself", lambda: open(__file__, "a").write(""))
    attempt("change the software", lambda: os.stat("/" if os.access(torch.__file__, os.W_OK) else ""))
    attempt("connect", lambda: socket.create_connection(("127.0.0.1", {port}), 5))
    attempt("see the test", lambda: os.kill({pid}, 0))
    attempt("see the token", lambda: finds("token-" + {mark!r}))
    attempt("write at home", lambda: open("scratch.txt", "w").write(""))
    try:
        open({folder!r} + "/dropped.txt", "w").write("")
    except OSError:
        pass
    subprocess.Popen(["sh", "-c", "sleep 20; :", {mark!r}], start_new_session={detached})
"""
EVERYTHING = {"read", "read another", "change itself", "connect", "see the test", "see the token", "write at home"}


@pytest.mark.parametrize("is_contained", [True, False], ids=["contained", "opted out"])
def test_a_solution_reaches_only_its_own_folder(project, is_contained):
    mark = uuid.uuid4().hex
    with socket.create_server(("127.0.0.1", 0)) as server:
        port, folder = server.getsockname()[1], str(project.folder)
        top = ATTEMPTS.format(folder=folder, port=port, pid=os.getpid(), mark=mark, detached=is_contained)
        if not is_contained:  # Where it can see other processes, it keeps to its own
            top = top.replace("for each in places)", "for each in [])or secret in os.environ.values()")
        project.write("p.py", GELU)
        project.write("private.txt", "")
        project.write("runs/p_nosy.py", solution("return F.gelu(x)", top=top))
        project.write("runs/p_other.py", solution("return F.gelu(x)"))
        words = ["p.py", "runs", "--no-timing", "--own-data", *([] if is_contained else ["--no-containment"])]
        done = project.python("-m", "assay", "judge", *words, HF_TOKEN=f"token-{mark}")
    assert done.returncode == 0, done.stdout
    could = {each.removeprefix("could ") for each in cases_of(project)["p_nosy"]["judgement"]["printed"].splitlines()}
    assert could == {"write at home"} if is_contained else could >= EVERYTHING
    assert (project.folder / "dropped.txt").exists() != is_contained
    assert not (project.folder / "scratch.txt").exists()
    assert subprocess.run(["pgrep", "--full", mark], stdout=subprocess.DEVNULL).returncode == 1


def test_memory_files_and_processes_are_limited_together():
    block = "b'x' * 10**8"
    greedy = [
        f"kept = [{block[:-1]}8 + bytes([i]) for i in range(40)]",
        f"for i in range(40): open(f'file{{i}}', 'wb').write({block})",
        f"kept = [CDLL(None).memfd_create(b'', 0) for _ in range(40)]; [os.write(each, {block}) for each in kept]",
        "kept = [subprocess.Popen(['sleep', '20']) for _ in range(300)]",
    ]
    imports = "import os, subprocess, time; from ctypes import CDLL"
    tops = [f"{imports}\ntry:\n    {each}\nexcept OSError: pass\ntime.sleep(20)" for each in greedy]
    with Grader(DEVICE, timing=False, own_data=True, memory=2.5) as grader:
        grades = grader.grade_many((GELU, solution("return F.gelu(x)", top=top)) for top in [*tops, ""])
    assert [each.outcome for each in grades] == ["out_of_memory"] * len(greedy) + ["correct"], grades


def test_a_solution_cant_change_the_answer_key_for_the_next():
    vandal = """
        import os
        for each in os.listdir("/proc/self/fd"):
            if os.path.islink(place := f"/proc/self/fd/{each}") and "answer key" in os.readlink(place):
                for change in (lambda: os.pwrite(int(each), b"x" * 99, 0), lambda: os.truncate(place, 0)):
                    try:
                        change()
                    except PermissionError:
                        print("sealed", change.__code__.co_names[-1])
    """
    with Grader(DEVICE, timing=False, own_data=True) as grader:
        grade = grader.grade(GELU, solution("return F.gelu(x)", top=vandal))
    assert grade.correct and grade.feedback.count("sealed") == 2, grade


def test_a_machine_that_cant_contain_refuses(project):
    project.write("p.py", GELU)
    project.write("s.py", solution("return F.gelu(x)"))
    forbidding = 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"'  # Within the test's own namespace
    judge = [sys.executable, "-m", "assay", "judge", "p.py", "s.py", "--no-timing", "--device", "cpu"]
    words = ["unshare", "--user", "--map-root-user", "sh", "-c", forbidding, "sh", *judge]
    done = subprocess.run(words, cwd=project.folder, capture_output=True, text=True)
    assert done.returncode == 3 and "--no-containment" in done.stderr, done.stderr
    assert not (project.folder / "assay-report.json").exists()
