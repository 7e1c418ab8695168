"""Reads a report in a browser as a user does, and compares what it shows with a table's row."""

import math
import re

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

from tests.sweeps.tracking.test_browsing import until


def open_page(browser, path):
    browser.get(path.as_uri())
    wait_for_explorer(browser)


def wait_for_explorer(browser):
    script = "return performance.getEntriesByName('explorer ready').length"
    until(browser, lambda: browser.execute_script(script))


def find(browser, selector):
    return browser.find_element(By.CSS_SELECTOR, selector)


def texts(browser, selector):
    script = "return Array.from(document.querySelectorAll(arguments[0]), element => element.textContent)"
    return browser.execute_script(script, selector)


def point_at(browser, table, row):
    """Move the pointer to where the map's log axes put a row's size and n, and wait for that point."""
    canvas = find(browser, "#map")
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", canvas)

    def share(name):
        values = table[name].to_pylist()
        return 0.04 + 0.92 * math.log(row[name] / min(values)) / math.log(max(values) / min(values))

    width, height = canvas.size["width"], canvas.size["height"]
    x, y = 58 + share("size") * (width - 72), height - 38 - share("n") * (height - 46)
    pointer = ActionChains(browser, duration=0)
    pointer.move_to_element_with_offset(canvas, round(x - width / 2), round(y - height / 2)).perform()
    until(browser, lambda: shown_point(browser) == (row["size"], row["n"]))


def shown_point(browser):
    size, n = re.search(r"size = (\S+), n = ([\d,]*\d)", find(browser, "#point").text).groups()
    return float(size), int(n.replace(",", ""))


def check_readout(browser, row):
    """The bracket, the whole witness and any regret gap on screen are true of this row."""
    (bracket,) = texts(browser, "#values [data-name=worst] .value")
    lower, upper = map(float, bracket.strip("[]").split(","))
    assert lower <= row["worst_lower"] <= row["worst_upper"] <= upper
    assert [lower, upper] == pytest.approx([row["worst_lower"], row["worst_upper"]], rel=1.1e-5)
    cells = texts(browser, "#mixtures td")
    assert [list(map(float, atom.strip("()").split(","))) for atom in cells[::2]] == row["witness_atoms"]
    assert [int(count.replace(",", "")) for count in cells[1::2]] == row["witness_counts"]
    if "regret_gap" in row:
        (gap,) = texts(browser, "#values [data-name=regret_gap] .value")
        value, error = (float(part or 0) for part in gap.partition(" ± ")[::2])
        assert abs(value - row["regret_gap"]) + row["regret_gap_error"] <= error * (1 + 1e-9)
        assert error <= 1.2 * row["regret_gap_error"] + 1e-5 * abs(value)
