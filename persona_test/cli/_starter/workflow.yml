name: persona-test

on:
  pull_request:
  push:

permissions:
  contents: read

# A newer commit cancels the run that it supersedes.
concurrency:
  group: persona-test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  specs:
    # Pull requests can restore only the cache that the default branch saved, so that branch runs too.
    if: github.event_name == 'pull_request' || github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip
          cache-dependency-path: persona_specs/requirements.txt
      - run: pip install -r persona_specs/requirements.txt

      # The model under test is asked again in every run, unless it is pinned: local weights, a dated snapshot, or a
      # version tag such as NAME@URL#v3. Change that tag whenever the weights change.
      - name: Restore the cached replies
        uses: actions/cache/restore@v5
        with:
          path: .persona-cache
          key: persona-replies-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: persona-replies-

      # A pull request cannot clear a regression by saving the baseline again: only --persona-accept counts.
      - name: Take the baseline of the base branch
        env:
          BASE: ${{ github.event.pull_request.base.sha || github.sha }}
        run: |
          git fetch --quiet --depth=1 origin "$BASE"
          if git cat-file -e "$BASE:./persona-baseline.json"; then
            git show "$BASE:./persona-baseline.json" > "$RUNNER_TEMP/base-branch.json"
          else
            cp persona-baseline.json "$RUNNER_TEMP/base-branch.json"
          fi

      # The summary appears on this job's page.
      - name: Gate the release
        env:
          KEYS
        run: >
          pytest persona_specs/ --persona-baseline="$RUNNER_TEMP/base-branch.json"
          --persona-accepted=persona-baseline.json --junitxml=persona-results/junit.xml

      # Also after a failure or a cancellation, so that no reusable reply is paid for twice.
      - name: Save the cached replies
        if: always()
        uses: actions/cache/save@v5
        with:
          path: .persona-cache
          key: persona-replies-${{ github.run_id }}-${{ github.run_attempt }}

      - name: Upload the report
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: persona-results
          path: persona-results/
