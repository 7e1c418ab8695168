"""Every public function and class is documented in full, and its example gives the output shown."""

import doctest
import importlib
import inspect
import re

import numpy as np
import pytest
from matplotlib import pyplot

import permmix as pm
import sweeps

MODULES = [
    "permmix",
    "permmix.bounds",
    "permmix.bounds.rates",
    "permmix.designs",
    "permmix.estimators",
    "permmix.families",
    "sweeps",
    "sweeps.plot",
]


def public_objects():
    """Each public function and class, under the first name that it is exported by."""
    names = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            exported = getattr(module, name)
            if inspect.isfunction(exported) or inspect.isclass(exported):
                names.setdefault(exported, f"{module.__name__}.{name}")
    return {name: exported for exported, name in names.items()}


PUBLIC = public_objects()


@pytest.mark.parametrize("name", PUBLIC)
def test_the_docstring_has_every_section_and_parameter(name):
    text = inspect.cleandoc(PUBLIC[name].__doc__)
    sections = set(re.findall(r"^(\w+)\n-+$", text, re.MULTILINE))
    required = {"Examples"}
    if inspect.isfunction(PUBLIC[name]):
        required.add("Returns")
    if name.startswith("permmix."):
        required.add("References")
    assert required <= sections
    entries = re.findall(r"^([\w*, ]+) : ", text, re.MULTILINE)
    documented = {word for entry in entries for word in re.findall(r"\w+", entry)}
    assert set(inspect.signature(PUBLIC[name]).parameters) <= documented


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_gives_the_output_shown(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for example in doctest.DocTestFinder().find(PUBLIC[name], globs={"np": np, "pm": pm, "sweeps": sweeps}):
        runner.run(example)
    pyplot.close("all")
    assert runner.tries > 0
    assert runner.failures == 0
