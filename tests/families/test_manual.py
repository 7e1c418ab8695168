import re
from pathlib import Path


def test_the_examples_run():
    page = (Path(__file__).parents[2] / "docs" / "families.md").read_text(encoding="utf-8")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert sorted(names["pm"].expansion(names["overlap"], 3).sets) == [(0, 1), (2, 3), (4,)]
