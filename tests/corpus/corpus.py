"""Shows what a change does to the verdicts and bounds of right and wrong kernels, in C++ and Python, on the CPU.

`verdicts.json` holds what they are known to be. The exit code is 1 if any differs.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import calls

HERE = Path(__file__).resolve().parent
KNOWN = HERE / "verdicts.json"
PLUGINS = ("faults", "hazards", "tensor_cores")
SAME_BOUND = 0.01
"""Processors differ in the last bits of a float64 reference, and so a little in its bounds."""


def cpp_records(build):
    with tempfile.TemporaryDirectory() as folder:
        plugins = [word for name in PLUGINS for word in ("--plugin", build / "lib" / f"lib{name}.so")]
        command = [build / "bin" / "assay", "run", HERE / "config.json", "--device", "cpu", *plugins]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode != 1:  # Some of the kernels are wrong
            sys.exit(done.stdout + done.stderr)
        return [(case["id"], case) for case in json.loads(Path(folder, "assay-report.json").read_text())["cases"]]


def verdict_of(record):
    outputs = (each for check in record["checks"] for each in check.get("outputs", {}).items())
    return {
        "status": record["status"],
        "failed": [check["name"] for check in record["checks"] if check["status"] == "fail"],
        "bounds": {name: float(f"{float(error.get('max_bound', 0)):.4g}") for name, error in outputs},
    }


def differences(known, now):
    if known is None or now is None:
        yield "new" if known is None else "gone"
        return
    if (known["status"], known["failed"]) != (now["status"], now["failed"]):
        yield f"{known['status']} {known['failed']} became {now['status']} {now['failed']}"
    for name, before in known["bounds"].items():
        after = now["bounds"].get(name, math.nan)
        if not math.isclose(before, after, rel_tol=SAME_BOUND):
            yield f"the bound of {name} went from {before:.3g} to {after:.3g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with the program and the test plugins")
    parser.add_argument("--update", action="store_true", help="accept the changes")
    options = parser.parse_args()

    now = {name: verdict_of(record) for name, record in [*cpp_records(options.build.resolve()), *calls.records()]}
    known = json.loads(KNOWN.read_text())
    changes = {name: list(differences(known.get(name), now.get(name))) for name in known | now}
    changed = {name: found for name, found in changes.items() if found}
    for name, found in changed.items():
        print(f"{name}: {'; '.join(found)}")
    print(f"{len(changed)} of {len(changes)} cases changed")
    if options.update:
        kept = {name: verdict if name in changed else known[name] for name, verdict in now.items()}
        lines = (f"{json.dumps(name)}: {json.dumps(verdict)}" for name, verdict in kept.items())
        KNOWN.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return bool(changed) and not options.update


if __name__ == "__main__":
    sys.exit(main())
