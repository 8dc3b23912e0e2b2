site_name: optaudit
site_description: Tells whether an optimizer's convergence claim is true
site_dir: build/manual
use_directory_urls: false
hooks: [docs/site/hooks.py]
exclude_docs: |
  /site/*.py
  __pycache__/
watch: [README.md, CONTRIBUTING.md]
extra_css: [site/manual.css]

theme:
  name: material
  font: false # The reader's own fonts, so that a page fetches nothing.
  palette: { primary: blue grey, accent: indigo }
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

# index.md, contributing.md and reference/ are written by docs/site/hooks.py.
nav:
  - Overview: index.md
  - Tutorial: tutorial.md
  - Write a method:
      - A rule: rules.md
      - A variance-reduced method: programs.md
      - PyTorch optimizers: torch.md
  - Prove or refute:
      - Finding a theorem: analyze.md
      - Checking a claim: claims.md
      - The falsifier: falsifier.md
      - Worst cases: worst-cases.md
      - Writing a proof: proofs.md
  - Measure:
      - Regret and convergence: commands.md
      - From Python: python.md
      - Your own data: data.md
      - Sweeps: sweeps.md
  - Case studies:
      - SGDMNorm and BSUG: mathematics.md
      - Their experiments: experiments.md
      - The repair in training: cap.md
      - The survey of optimizers: survey.md
      - The paper: paper.md
  - What is trusted:
      - How verdicts are reached: verdicts.md
      - Proof files: kernel.md
      - Lean: lean.md
      - Axioms: axioms.md
      - Certificates: certificates.md
  - Reference:
      - Glossary: glossary.md
      - Command line: reference/commands.md
      - optaudit: reference/optaudit.md
      - torch_impl: reference/torch_impl.md
      - File formats: reference/formats.md
      - Lemmas: reference/lemmas.md
      - Measurements and searches: reference/methods.md
      - The whole survey: reference/survey.md
      - Limits: limits.md
      - Speed: speed.md
      - Architecture: architecture.md
      - Contributing: contributing.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc: { permalink: true }
  - pymdownx.arithmatex: { generic: true, inline_syntax: [dollar], block_syntax: [dollar] }
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            inherited_members: true
            merge_init_into_class: true
            members_order: source
            separate_signature: true
            docstring_section_style: list
