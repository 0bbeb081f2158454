site_name: riskjax
strict: true
validation:
  anchors: warn
  omitted_files: warn
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            filters: ["!^_"]
            docstring_section_style: list
            # One entry may describe several arguments. The tests check that each has one.
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc
nav:
  - index.md
  - quickstart.md
  - r.md
  - from-hbayesdm.md
  - Studies: [groups.md, covariates.md, power.md, bids.md, two-tasks.md, retest.md, analyses.md, thesis.md]
  - Reference: [data.md, models.md, populations.md, results.md, samplers.md, adding-a-model.md, reference.md]
  - Evidence: [validation.md, performance.md, sampler.md, architecture.md]
