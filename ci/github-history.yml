# Measures every commit of main on a GPU runner, and looks for steps and drift. The reports are kept on a branch of their own.
# Copy it to .github/workflows/ and set the runner's labels and CONFIG.
name: GPU history

on:
  push:
    branches: [main]

permissions:
  contents: write

env:
  CONFIG: configs/smoke.json
  CUDAARCHS: native
  STORE_BRANCH: assay-reports

jobs:
  history:
    runs-on: [self-hosted, linux]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6

      - name: Fetch the earlier reports
        run: |
          rm -rf store history.html
          git worktree prune
          git worktree add --detach store
          if git ls-remote --exit-code origin "refs/heads/$STORE_BRANCH"; then
            git -C store fetch origin "$STORE_BRANCH"
            git -C store switch --detach FETCH_HEAD
          else
            git -C store switch --orphan "store-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT"
          fi

      # The run's number orders commits that have the same time, as those of a rebase do.
      - name: Measure
        run: ./dev run run "$CONFIG" --device cuda --repeat 3 --out "store/$GITHUB_RUN_NUMBER-$GITHUB_RUN_ATTEMPT.json"

      - name: Keep the report, also of a failure
        if: ${{ !cancelled() }}
        working-directory: store
        env:
          GIT_AUTHOR_NAME: github-actions[bot]
          GIT_AUTHOR_EMAIL: github-actions[bot]@users.noreply.github.com
          GIT_COMMITTER_NAME: github-actions[bot]
          GIT_COMMITTER_EMAIL: github-actions[bot]@users.noreply.github.com
        run: |
          git add .
          git commit --message "Measure $GITHUB_SHA"
          push() { git push origin "HEAD:refs/heads/$STORE_BRANCH"; }
          push || { git pull --rebase origin "$STORE_BRANCH" && push; }

      - name: Look for steps and drift
        if: ${{ !cancelled() }}
        run: |
          build/bin/assay export store --format html --out history.html
          build/bin/assay history store

      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: assay-history
          path: history.html
