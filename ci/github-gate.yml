# Gates pull requests of C++ kernels on a GPU runner. Copy it to .github/workflows/ and set the runner's labels and CONFIG.
# A pull request's code runs on that machine, so require approval for those from forks.
name: GPU gate

on: pull_request

permissions:
  contents: read

concurrency:
  group: gpu-gate-${{ github.ref }}
  cancel-in-progress: true

env:
  CONFIG: candidate/configs/smoke.json
  CUDAARCHS: native

jobs:
  gate:
    runs-on: [self-hosted, linux]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          path: candidate
          fetch-depth: 2
          persist-credentials: false

      # The candidate is the pull request merged into its target, so its first parent differs by that request alone.
      # The event's `base.sha` can be older.
      - name: Check out the baseline
        run: |
          rm -rf baseline && mkdir baseline
          git -C candidate archive HEAD^1 | tar -x -C baseline

      # In a plugin's repository, build the plugin on both sides instead, and gate with
      # `assay gate "$CONFIG" --plugin candidate/build/libmine.so --baseline baseline/build/libmine.so`.
      # Python needs no second checkout: `pytest --assay-gate HEAD^1`, or `--baseline git:HEAD^1` for a config.
      - name: Build both sides
        run: |
          rm -f assay-*
          baseline/dev run --version
          candidate/dev run --version

      - name: Gate
        run: candidate/build/bin/assay gate "$CONFIG" --device cuda --baseline baseline/build/bin/assay

      - name: Summarise
        if: ${{ !cancelled() && hashFiles('assay-report.json') != '' }}
        run: |
          candidate/build/bin/assay export assay-baseline.json assay-report.json --format markdown >>"$GITHUB_STEP_SUMMARY"
          candidate/build/bin/assay export assay-baseline.json assay-report.json --format html --out assay-report.html

      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: assay
          path: assay-*
