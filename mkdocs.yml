site_name: persona-test
site_description: A pytest plugin for LLM agents that play a person
theme:
  name: readthedocs
  highlightjs: false
exclude_docs: "*.py"
hooks:
  - docs/command_help.py
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - tables
  - toc:
      permalink: true
  - pymdownx.highlight
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: ["."]
          options:
            heading_level: 3
            show_source: false
            show_root_toc_entry: false
            merge_init_into_class: true
            separate_signature: true
nav:
  - index.md
  - Tutorials:
      - tutorial.md
      - tutorial-character.md
      - tutorial-survey.md
      - tutorial-paper.md
  - concepts.md
  - Test an agent:
      - writing-checks.md
      - agents.md
      - characters.md
      - conversations.md
      - logs.md
      - assertions.md
      - judges.md
  - Gate a release:
      - releases.md
      - ci.md
      - report.md
  - Run models:
      - models.md
      - local-models.md
      - distributed.md
  - Compare with people:
      - surveys.md
      - fidelity.md
      - building-suites.md
      - deliberation.md
      - values.md
  - troubleshooting.md
  - Reference:
      - reference.md
      - commands.md
      - api.md
      - formats.md
      - records.md
      - statistics.md
      - survey-methods.md
      - measurements.md
      - licences.md
      - glossary.md
      - architecture.md
