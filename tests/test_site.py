"""The manual builds as a site that stands alone, with a reference for every public name."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.test_docstrings import PUBLIC

ROOT = Path(__file__).parent.parent
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(tmp_path_factory, require):
    """The built site. Under --strict a broken link, a page outside the menu or a bad docstring fails."""
    require(modules=["mkdocs", "material", "mkdocstrings"])
    folder = tmp_path_factory.mktemp("site")
    build = ["mkdocs", "build", "--strict", "--config-file", "docs/site/mkdocs.yml", "--site-dir", folder]
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "-m", *build], cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


def test_the_reference_has_an_entry_with_an_example_for_every_public_name(site):
    html = "".join(page.read_text(encoding="utf-8") for page in site.glob("api/*.html"))
    entries = dict(re.findall(r'<h2 id="([\w.]+)"(.*?)(?=<h2 |</article>)', html, re.DOTALL))
    missing = [
        name
        for name, exported in PUBLIC.items()
        if "Examples:" not in entries.get(f"{exported.__module__}.{exported.__qualname__}", "")
    ]
    assert missing == []


def test_the_pages_load_nothing_from_another_host(site):
    loaded = []
    for page in site.rglob("*.html"):
        html = page.read_text(encoding="utf-8")
        loaded += re.findall(r'<(?:script|link|img|iframe)\b[^>]*\b(?:src|href)="([^"]*)"', html)
        assert 'class="mermaid"' not in html  # The theme would fetch the script that draws these.
    for sheet in site.rglob("*.css"):
        loaded += re.findall(r"""(?:url\(|@import )["']?([^"')]*)""", sheet.read_text(encoding="utf-8"))
    assert any(address.endswith(".js") for address in loaded)
    assert [address for address in loaded if re.match(r"(https?:)?//", address)] == []
