# Builds Assay's wheels for a tag, and attaches them to a draft of its release. Copy it to .github/workflows/.
name: Wheels

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  wheels:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - name: Build
        run: |
          "$CONDA/bin/conda" create --yes --prefix "$RUNNER_TEMP/tools" --override-channels -c conda-forge micromamba
          PATH=$PATH:$RUNNER_TEMP/tools/bin ./dev wheel

      - name: Try the wheel, which must be of the tag's version
        run: |
          python3 -m venv "$RUNNER_TEMP/trial"
          "$RUNNER_TEMP/trial/bin/pip" install dist/assay_gpu-"${GITHUB_REF_NAME#v}"-*abi3*.whl
          "$RUNNER_TEMP/trial/bin/assay" doctor --self-test

      - name: Attach
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag dist/*.whl
