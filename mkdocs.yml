site_name: fedplug
use_directory_urls: false # So that site/ can be read from the disk.

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer]

nav:
  - index.md
  - Writing programs: [language.md, backends.md, saving.md, tff.md]
  - Training models:
      [train.md, learning.md, aggregators.md, privacy.md, data.md, tables.md, checkpoints.md]
  - Running programs: [deployments.md, strategies.md, ray.md, run.md, inspecting.md]
  - Extending fedplug: [packs.md, checks.md, hooks.md, ir.md, passes.md, architecture.md]
  - Reference: [limits.md, speed.md, accuracy.md]
  - API: [api.md] # api_pages.py adds a page for each module.

hooks: [docs/tooling/api_pages.py, docs/tooling/linked_files.py]
exclude_docs: tooling/
not_in_nav: source/
validation: { omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn }

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., plugins]
          options:
            extensions: [docs/tooling/signatures.py]
            filters: ["!^_", "!^fedplug_", "^__call__$"]
            merge_init_into_class: true
            preload_modules: [fedplug_intrinsics]
            separate_signature: true
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true
