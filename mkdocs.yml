# The manual as a site. `make docs` builds it, and docs/hooks.py fills in the reference.
site_name: Kozyri
site_description: Reinforcement learning on two Russian card games that nobody wins
site_dir: build/site
use_directory_urls: false # so that the pages also open as files
strict: true
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # web fonts would come from another host
  favicon: icon.svg
  logo: icon.svg
  features: [content.code.copy, navigation.footer, navigation.sections, toc.follow]
  palette:
    - media: "(prefers-color-scheme: light)"
      primary: teal
    - media: "(prefers-color-scheme: dark)"
      primary: teal
      scheme: slate
extra:
  generator: false
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: google
            docstring_section_style: list
            docstring_options: {warn_missing_types: false, returns_multiple_items: false}
            filters: ["!^_", "!^(of|measured|plus)$"] # the package alone builds its results
            heading_level: 3
            members_order: source
            separate_signature: true
            line_length: 88
            show_bases: false
            show_labels: false
            show_attribute_values: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Home: index.md
  - Guide:
      - games.md
      - play.md
      - agents.md
      - ranking.md
      - benchmark.md
      - training.md
      - networks.md
      - algorithms.md
      - environments.md
      - studies.md
      - clusters.md
      - leagues.md
      - datasets.md
      - search.md
      - game-batch.md
      - language-models.md
  - Reference:
      - python.md
      - command-line.md
      - config.md
      - formats.md
  - Background:
      - methods.md
      - strength.md
      - speed.md
      - platforms.md
      - architecture.md
      - changelog.md
