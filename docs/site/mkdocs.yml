# mkdocs serve -f docs/site/mkdocs.yml
site_name: permmix
docs_dir: ..
site_dir: ../../build/site
exclude_docs: |
  /site/*
  !/site/style.css
extra_css: [site/style.css]
use_directory_urls: false  # so that the built pages also open from disk
watch: [../../README.md]

# Adds the home page, the API reference and the menu.
hooks: [generated_pages.py]

theme:
  name: material
  font: false  # the theme would fetch its fonts from another host
  features: [content.code.copy, navigation.sections]

validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # The anchors that GitHub gives to headings, so that one link serves both.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [../..]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
            filters: ["!^_", "^__call__$"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
