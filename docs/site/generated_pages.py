"""MkDocs hooks that add the home page, the API reference and the menu, so that none is kept by hand.

The home page is the README, and the menu is its tables of pages. The reference follows `__all__`.
"""

import importlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

README = Path(__file__).parents[2] / "README.md"
# The reference covers these, and every module that one of them lists in `__all__`.
PACKAGES = ["permmix", "permmix.families", "sweeps"]
PREAMBLE = (
    "The examples assume `import numpy as np`, `import permmix as pm` and `import sweeps`."
    " The [glossary](../glossary.md) defines the terms and symbols."
)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Called by MkDocs once it has listed the pages on disk."""
    readme = README.read_text(encoding="utf-8")
    reference = reference_pages()
    pages = {"index.md": readme.replace("](docs/", "](")}
    pages |= {f"api/{module}.md": text for module, text in reference.items()}
    for path, text in pages.items():
        files.append(File.generated(config, path, content=text))
    config.nav = [
        {"Home": "index.md"},
        *menu_sections(readme),
        {"API reference": [{module: f"api/{module}.md"} for module in reference]},
    ]
    return files


def menu_sections(readme: str) -> Iterator[dict[str, list[dict[str, str]]]]:
    """A section for each table of pages in the README, named by the table's first heading."""
    for title, rows in re.findall(r"^\| (.*?) \|.*\n\|[-|]+\n((?:\|.*\n)+)", readme, re.MULTILINE):
        if links := re.findall(r"^\| \[(.*?)\]\(docs/(.*?)\)", rows, re.MULTILINE):
            yield {title: [{name: path} for name, path in links]}


def reference_pages() -> dict[str, str]:
    """The Markdown for each public module. An object is shown under the first name that exports it."""
    modules = [module for name in PACKAGES for module in public_modules(importlib.import_module(name))]
    pages, shown = {}, set()
    for module in dict.fromkeys(modules):
        parts = [f"# {module.__name__}", inspect.getdoc(module) or "", PREAMBLE]
        for name in sorted(module.__all__, key=str.lower):
            exported = getattr(module, name)
            if inspect.isfunction(exported) or inspect.isclass(exported):
                definition = f"{exported.__module__}.{exported.__qualname__}"
            else:
                definition = f"{module.__name__}.{name}"
            if not inspect.ismodule(exported) and definition not in shown:
                shown.add(definition)
                parts.append(
                    f"::: {definition}\n"
                    f"    options: {{heading: {module.__name__}.{name}, toc_label: {name},"
                    " show_root_full_path: false}"
                )
        pages[module.__name__] = "\n\n".join(parts)
    return pages


def public_modules(module: ModuleType) -> Iterator[ModuleType]:
    """The module, and those that it exports, at any depth."""
    yield module
    for name in module.__all__:
        if inspect.ismodule(exported := getattr(module, name)):
            yield from public_modules(exported)
