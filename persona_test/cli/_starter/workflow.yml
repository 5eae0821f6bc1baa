name: persona-test

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  specs:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip
          cache-dependency-path: persona_specs/requirements.txt
      - run: pip install -r persona_specs/requirements.txt

      - name: Restore the cached replies
        uses: actions/cache/restore@v4
        with:
          path: .persona-cache
          key: persona-replies-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: persona-replies-

      # The summary appears on this job's page. For a hosted model, add --persona-model and --persona-max-cost.
      - name: Gate against the committed baseline
        run: pytest persona_specs/ --persona-baseline persona-baseline.json --junitxml persona-results/junit.xml
        env:
          PERSONA_API_KEY: ${{ secrets.PERSONA_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

      # Also after a failure, so that no reply is paid for twice.
      - name: Save the cached replies
        if: always()
        uses: actions/cache/save@v4
        with:
          path: .persona-cache
          key: persona-replies-${{ github.run_id }}-${{ github.run_attempt }}

      - name: Upload the report
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: persona-results
          path: persona-results/
