"""Makes a manylinux wheel of a plain one, with the notices of all that it bundles. It runs in the wheel's toolchain."""

import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

PLATFORM = "manylinux_2_28_x86_64"
MAX_BYTES = 50_000_000
COMPILED_IN = [
    "cli11",
    "cuda-cccl_linux-64",
    "cuda-nvtx-dev",
    "eigen",
    "fmt",
    "libboost-headers",
    "libcurand-dev",
    "libstdcxx",
    "nlohmann_json",
]
"""Packages that leave no file of their own in the wheel."""


def run_module(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *arguments], check=True, stdout=sys.stderr)


def bundled_packages(unpacked: Path, toolchain: Path) -> list[dict[str, Any]]:
    """Their records in conda."""
    records = [json.loads(each.read_bytes()) for each in (toolchain / "conda-meta").glob("*.json")]
    owners = {Path(file).name: record["name"] for record in records for file in record["files"]}
    files = [*unpacked.glob("*.libs/*"), *unpacked.glob("assay/bin/*")]
    names = {owners[re.sub(r"-[0-9a-f]{8}(?=\.so)", "", each.name)] for each in files}  # Less auditwheel's hash
    by_name = {record["name"]: record for record in records}
    return [by_name[name] for name in sorted({*names, *COMPILED_IN})]


def add_notices(unpacked: Path, toolchain: Path) -> None:
    folder = next(unpacked.glob("*.dist-info")) / "licenses"
    lines = ["This wheel holds code of these projects. The folders beside this file have their licences.", ""]
    for record in bundled_packages(unpacked, toolchain):
        about = Path(record["extracted_package_dir"], "info")
        installed = (toolchain / each for each in record["files"] if each.startswith("share/licenses/"))
        texts = [*filter(Path.is_file, about.glob("licenses/**/*")), *installed]
        if not texts:
            sys.exit(f"The package {record['name']} has no licence text")
        (folder / record["name"]).mkdir(parents=True)
        for text in texts:
            shutil.copy(text, folder / record["name"])
        home = json.loads((about / "about.json").read_bytes()).get("home", "")
        lines.append(f"{record['name']} {record['version']}, as conda-forge builds it: {record['license']}. {home}")
    nanobind = importlib.metadata.distribution("nanobind")
    (folder / "nanobind").mkdir()
    for number, file in enumerate(each for each in nanobind.files or () if each.name == "LICENSE"):
        shutil.copy(str(file.locate()), folder / "nanobind" / f"LICENSE.{number}")
    lines.append(f"nanobind {nanobind.version}: BSD-3-Clause, with robin-map: MIT.")
    (folder / "NOTICES.txt").write_text("\n".join(lines) + "\n")


def main(plain: Path, target: Path) -> None:
    toolchain = Path(os.environ["CONDA_PREFIX"])
    os.environ["AUDITWHEEL_LD_LIBRARY_PATH"] = str(toolchain / "lib")  # Or bubblewrap would get this system's libcap
    target.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run_module("auditwheel", "repair", "--plat", PLATFORM, "--only-plat", "--wheel-dir", folder, plain)
        (repaired,) = folder.glob("*.whl")
        run_module("wheel", "unpack", "--dest", folder / "unpacked", repaired)
        (unpacked,) = (folder / "unpacked").iterdir()
        add_notices(unpacked, toolchain)
        run_module("wheel", "pack", "--dest-dir", target, unpacked)
    size = (target / repaired.name).stat().st_size
    print(f"{target / repaired.name}: {size / 1e6:.1f} MB")
    if size > MAX_BYTES:
        sys.exit(f"A wheel must stay under {MAX_BYTES / 1e6:.0f} MB")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
