site_name: qpsvm
use_directory_urls: false
exclude_docs: "*.py"
theme:
  name: mkdocs
  navigation_depth: 3
hooks: [docs/reference/generate.py]
markdown_extensions:
  - toc: {toc_depth: 3}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            preload_modules: [formulations]
            docstring_options: {warnings: false}
            docstring_section_style: list
            heading_level: 3
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_source: false
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - Tutorials:
      - tutorials/compare.md
      - tutorials/verify.md
      - tutorials/benchmark.md
      - tutorials/formulation.md
  - Guide:
      - guide/formulations.md
      - guide/solving.md
      - guide/verdicts.md
      - guide/checking.md
      - guide/custom.md
      - guide/kernels.md
      - guide/model-selection.md
      - guide/models.md
      - guide/files.md
      - guide/large-data.md
      - guide/pictures.md
      - guide/benchmarking.md
  - Reference:
      - reference/python.md
      - reference/command.md
      - reference/formats.md
      - reference/limits.md
      - reference/glossary.md
  - performance.md
  - contributing.md
