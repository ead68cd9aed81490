# Gates pull requests on a GPU runner. Set the runner's labels, and ASSAY to the wheel or git URL that you install.
# A pull request's code runs on that machine, so require approval for those from forks.
name: GPU gate

on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: [self-hosted, linux]
    timeout-minutes: 60
    env:
      ASSAY: ${{ vars.ASSAY }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 2
          persist-credentials: false

      - name: Install
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install torch triton numpy pytest "${ASSAY:?set the repository variable ASSAY}"
          echo "$RUNNER_TEMP/venv/bin" >>"$GITHUB_PATH"

      # The checkout is the pull request merged into its target, so its first parent differs by that request alone.
      # For the config, write `assay gate config.json --device cuda --baseline git:HEAD^1`.
      - name: Gate
        run: |
          python -c 'import torch; assert torch.cuda.is_available(), "the runner has no usable GPU"'
          pytest --assay-gate HEAD^1

      - name: Summarise
        if: ${{ !cancelled() && hashFiles('assay-report.json') != '' }}
        run: assay export assay-baseline.json assay-report.json --format markdown >>"$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: assay
          path: assay-*
