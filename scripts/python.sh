# shellcheck shell=bash disable=SC2154
# The project's Python environment, and its wheels. ./dev sets `root`.

environment=$root/build-tools/python

set_up_python() {
  local requirements=$root/scripts/requirements.txt
  require_packages "${python_packages[@]}"
  ! cmp --silent "$requirements" "$environment/requirements.txt" || return 0
  echo "Installing the Python packages of scripts/requirements.txt" >&2
  python3 -m venv "$environment" &&
    "$environment/bin/pip" install --quiet --disable-pip-version-check --no-compile --requirement "$requirements" >&2 &&
    cp "$requirements" "$environment/requirements.txt"
}

# use_python_in PRESET FOLDER. The environment then imports the package that this folder builds.
use_python_in() {
  if ! grep -qs '^ASSAY_PYTHON:BOOL=ON' "$2/CMakeCache.txt"; then
    configure "$1" -DASSAY_PYTHON=ON "-DPython_EXECUTABLE=$environment/bin/python"
  fi
  echo "$2/python" >"$("$environment/bin/python" -c 'import site; print(site.getsitepackages()[0])')/assay.pth"
}

# build_wheels [VERSION...]
build_wheels() {
  local version toolchain=$root/build-tools/toolchain folder=$root/build-wheel
  local architectures=${CUDAARCHS:-75-real;80-real;90-real;100-real;120}
  (($# > 0)) || set -- 3.12 3.11 # The first has the stable ABI, and so serves every later Python
  for version; do
    [[ $version =~ ^3\.[0-9]+$ ]] || {
      echo "A Python version is written as 3.12, not $version" >&2
      exit 2
    }
  done
  command -v micromamba >/dev/null || {
    echo "A wheel is built with conda-forge's compilers, which takes micromamba. Install it, and try again." >&2
    exit 3
  }
  if ! cmp --silent "$root/scripts/wheel/toolchain.yml" "$toolchain/toolchain.yml"; then
    micromamba create --yes --quiet --prefix "$toolchain" --file "$root/scripts/wheel/toolchain.yml" >&2
    cp "$root/scripts/wheel/toolchain.yml" "$toolchain"
  fi
  use_ccache
  for version; do
    local python=$root/build-tools/python$version/bin/python
    [[ -x $python ]] || micromamba create --yes --quiet --prefix "${python%/bin/*}" -c conda-forge "python=$version" pip >&2
    "$python" -m pip install --quiet --disable-pip-version-check --root-user-action ignore \
      auditwheel wheel scikit-build-core "$(grep ^nanobind "$root/scripts/requirements.txt")"
    rm -rf "$folder/plain"
    # Without isolation the build folder stays valid, so a second wheel takes only what has changed.
    micromamba run --prefix "$toolchain" "$python" -m pip wheel --verbose --disable-pip-version-check --no-deps \
      --no-build-isolation -C "build-dir=$folder/build" -C cmake.define.ASSAY_MANYLINUX=ON -C cmake.define.ASSAY_CUDA=ON \
      -C "cmake.define.CMAKE_CUDA_ARCHITECTURES=$architectures" --wheel-dir "$folder/plain" "$root" >&2
    micromamba run --prefix "$toolchain" "$python" "$root/scripts/wheel/finish.py" "$folder"/plain/*.whl "$root/dist"
  done
}
