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
      - uses: actions/checkout@v4
        with:
          path: candidate
          fetch-depth: 2
          persist-credentials: false

      # The candidate is the pull request merged into its target, so its first parent differs by that request alone.
      - name: Check out the baseline
        run: |
          rm -rf baseline assay-* && mkdir baseline
          git -C candidate archive HEAD^1 | tar -x -C baseline

      - name: Install
        run: |
          python3 -m venv venv
          venv/bin/pip install torch triton numpy "${ASSAY:?set the repository variable ASSAY}"

      - name: Gate
        run: venv/bin/assay gate candidate/config.json --device cuda --baseline baseline

      - name: Summarise
        if: ${{ !cancelled() && hashFiles('assay-report.json') != '' }}
        run: venv/bin/assay export assay-baseline.json assay-report.json --format markdown >>"$GITHUB_STEP_SUMMARY"
