#!/usr/bin/env bash
# usage: versions.sh [oldest|newest] [PYTEST ARGUMENTS]
# Installs a wheel of dist/ in a new environment outside the checkout, and runs the manual's examples or other tests.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
case ${1:-} in
  oldest) python=python=3.11 packages=(torch==2.9.0 triton==3.5.0 numpy==1.26.0 pytest==7.4.0) ;;
  newest) python=python packages=(torch triton numpy pytest) ;;
  *)
    "$0" oldest "$@"
    exec "$0" newest "$@"
    ;;
esac
shift
(($# > 0)) || set -- "$root"/tests/python/test_{manual,versions,pytest_workers,sweep_spares}.py

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
micromamba create --yes --quiet --prefix ./environment -c conda-forge "$python" pip
environment/bin/pip install --quiet "${packages[@]}" scipy datasketch pytest-xdist pytest-rerunfailures
environment/bin/pip install --quiet cuda-pathfinder tqdm
environment/bin/pip install --quiet --no-index --find-links "$root/dist" assay-gpu
environment/bin/pip list | grep -E '^(assay|torch|triton|numpy|pytest) ?'
environment/bin/assay doctor --self-test
environment/bin/python -m pytest -q -p no:cacheprovider "$@"
