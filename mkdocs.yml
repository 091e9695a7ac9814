site_name: hf_debias
site_description: Find a classifier's shortcut, remove it, and check the result.
use_directory_urls: false # so that the built site also opens from a folder
hooks: [docs/site/hooks.py]
exclude_docs: /site/hooks.py
extra_css: [site/style.css]
validation: { omitted_files: warn, unrecognized_links: warn, anchors: warn }

theme:
  name: material
  font: false
  features: [navigation.tabs, navigation.footer, content.code.copy]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            # transformers makes its configs dataclasses when they are defined, which a static reader cannot see.
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 2
            inherited_members: true
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Tutorials:
      - A toxicity model, from worry to CI gate: tutorials/toxicity.md
      - A text classifier without group labels: tutorials/text.md
      - An image classifier from words: tutorials/images.md
      - Your own training script: tutorials/training.md
  - How-to:
      - Choose a command: choose.md
      - Scan a model: scan.md
      - Discover shortcuts in your data: discover.md
      - Describe a shortcut: prompts.md
      - Repair with a list of words: invariances.md
      - Repair with labelled data: repair.md
      - Fit a new classifier: fit.md
      - Classify images from words: images.md
      - Train with GroupRobustTrainer: trainer.md
      - Audit a classifier: audit.md
      - Compare methods: compare.md
      - Use the evaluate metrics: metrics.md
      - Share a model: sharing.md
      - Speed up a run: speed.md
  - Concepts:
      - Shortcuts and groups: concepts/groups.md
      - How a fix is judged: judge.md
      - How scan decides: concepts/scan.md
      - How discover searches: concepts/discovery.md
      - How repair works: concepts/repair.md
      - The methods of fit: methods.md
      - Training objectives: concepts/training.md
      - Zero-shot methods: concepts/zero-shot.md
      - Confidence intervals: concepts/intervals.md
      - Glossary: concepts/glossary.md
  - Reference:
      - Commands: reference/commands.md
      - Python API: reference/python.md
      - Reading the output: reference/output.md
      - The prompts file: reference/prompts-file.md
      - Data files: data.md
      - JSON: reference/json.md
      - Saved models: reference/formats.md
      - Limits: limits.md
      - Benchmarks: benchmarks.md
      - Speed and memory: reference/performance.md
  - Project:
      - Changelog: repository/CHANGELOG.md
      - Contributing: repository/CONTRIBUTING.md
      - Architecture: architecture.md
