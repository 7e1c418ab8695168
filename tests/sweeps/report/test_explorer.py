"""The pages in Chromium and Firefox, against the Parquet files that they were made from."""

import base64

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.ui import Select

import sweeps
from sweeps.report.build import report_of
from tests.sweeps.conftest import Folder
from tests.sweeps.report.planted import Planted
from tests.sweeps.report.screen import (
    check_readout,
    find,
    open_page,
    point_at,
    shown_point,
    texts,
    wait_for_explorer,
)
from tests.sweeps.report.test_page_text import sweep_of
from tests.sweeps.report.test_report import HOSTILE, with_columns
from tests.sweeps.tracking.test_browsing import browser, until  # noqa: F401 (a fixture)

# ruff: noqa: F811 (that fixture as an argument)
pytestmark = pytest.mark.slow
# A window cannot be made as narrow as a phone, but a frame can.
SHOW_IN_FRAME = """
    const properties = {width: arguments[0], height: 800, srcdoc: arguments[1]};
    document.body.append(Object.assign(document.createElement('iframe'), properties));
"""
# Collects what the buttons would save, as data URLs by file name.
CATCH_DOWNLOADS = """
    window.saved = {};
    const blobs = {}, create = URL.createObjectURL;
    URL.createObjectURL = blob => { const url = create(blob); blobs[url] = blob; return url; };
    HTMLAnchorElement.prototype.click = function () {
        const reader = new FileReader();
        reader.onload = () => window.saved[this.download] = reader.result;
        reader.readAsDataURL(blobs[this.href]);
    };
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("study").resolve())
    grid = ("family=poisson", "grid.size=log:0.5:8:3", "grid.n=[100,1e6]", "measures=[bounds,regret]")
    folder.sweep(*grid, "design=[two_point,uniform]", "name=a")
    folder.sweep(*grid, "design=two_point", "name=b", "report.enabled=false")
    folder.run("results/a", "results/b", module="sweeps.report")
    return folder


def write_page(folder, table):
    page = folder / "report.html"
    page.write_bytes(report_of(sweep_of(table), with_figures=False).files["report.html"])
    return page


def with_witnesses(table, most, dimension=1):
    """Random witnesses of up to `most` atoms, and a sampled regret gap."""
    rng = np.random.default_rng(0)
    ends = np.append(0, np.cumsum(rng.integers(1, most + 1, len(table))))
    vectors = pa.ListArray.from_arrays(
        np.arange(ends[-1] + 1) * dimension, rng.normal(size=ends[-1] * dimension)
    )
    gaps = rng.lognormal(0, 5, len(table))
    return with_columns(
        table,
        witness_atoms=pa.ListArray.from_arrays(ends, vectors),
        witness_counts=pa.ListArray.from_arrays(ends, rng.integers(1, 10**12, ends[-1])),
        regret_gap=gaps,
        regret_gap_error=gaps / 70,
    )


def large_table():
    return with_witnesses(Planted().grid(np.geomspace(0.1, 1e4, 1000), np.geomspace(100, 1e12, 100)), 12)


def test_every_point_of_a_real_sweep_reads_as_in_its_table(study, browser):
    table = study.table("a")
    open_page(browser, study.path / "results/a/report.html")
    for row in table.to_pylist():
        Select(find(browser, "#variant")).select_by_index(["two_point", "uniform"].index(row["design"]))
        until(browser, lambda row=row: row["design"] in find(browser, "#point").text)
        point_at(browser, table, row)
        check_readout(browser, row)
    assert texts(browser, "#values [data-name=worst] .note")[0].startswith("proven")

    assert len(texts(browser, "#curves-legend .swatch")) == 4
    picture = "return document.getElementById('curves').toDataURL()"
    before = browser.execute_script(picture)
    find(browser, "#ns input").click()
    find(browser, "#variants input").click()
    until(browser, lambda: len(texts(browser, "#curves-legend .swatch")) == 1)
    assert "n = 1,000,000, design = uniform" in find(browser, "#curves-legend").text
    assert browser.execute_script(picture) != before

    browser.execute_script(CATCH_DOWNLOADS)
    for place in (1, 2):
        find(browser, f"#downloads button:nth-child({place})").click()
    until(browser, lambda: len(browser.execute_script("return window.saved")) == 2)
    urls = browser.execute_script("return window.saved")
    saved = {name: base64.b64decode(url.partition(",")[2]) for name, url in urls.items()}
    assert saved["a.parquet"] == (study.path / "results/a/results.parquet").read_bytes()
    assert saved["a.csv"].decode("utf-8-sig") == sweeps.to_csv(table)


def test_a_comparison_reads_each_sweeps_own_table(study, browser):
    open_page(browser, study.path / "results/a-vs-b.html")
    assert "design" in find(browser, "table.names").text.split()
    Select(find(browser, "#variant")).select_by_index(2)
    until(browser, lambda: "sweep = b" in find(browser, "#point").text)
    table = pq.read_table(study.path / "results/b/results.parquet")
    for row in table.to_pylist():
        point_at(browser, table, row)
        check_readout(browser, row)


def test_nothing_is_cut_off_on_a_phone_or_on_paper(study, browser, tmp_path):
    table = Planted().grid()
    failing = write_page(tmp_path, Planted.fail(table, np.arange(len(table)) == 3, "long" * 100))
    for page in (failing, study.path / "results/a/report.html", study.path / "results/a-vs-b.html"):
        on_screen = page.read_text(encoding="utf-8")
        on_paper = on_screen.replace("@media print", "@media all").replace("@media screen", "@media print")
        for width, content in ((360, on_screen), (680, on_paper)):
            browser.get("about:blank")
            browser.execute_script(SHOW_IN_FRAME, width, content)
            browser.switch_to.frame(0)
            wait_for_explorer(browser)
            assert browser.execute_script("return document.documentElement.scrollWidth") <= width


def test_users_text_stays_text_and_long_witnesses_are_whole(browser, tmp_path):
    hostile = HOSTILE + "<img src=x onerror=alert(2)>"
    table = pa.concat_tables(Planted().grid([1, 10, 100], [10, 1000], design=name) for name in (hostile, "b"))
    table = with_columns(with_witnesses(table, 40, dimension=2), **{hostile: [hostile] * 12})
    table = Planted.fail(table, np.arange(12) == 0, hostile)
    open_page(browser, write_page(tmp_path, table))
    failed, *others = table.slice(0, 6).to_pylist()
    for row in others:
        point_at(browser, table, row)
        check_readout(browser, row)
    assert hostile in find(browser, "#point").text
    assert hostile in texts(browser, "#values th")
    assert hostile in texts(browser, "#values .value")
    point_at(browser, table, failed)
    assert texts(browser, "#problem") == [hostile]
    assert texts(browser, "#values .value, #mixtures td, img") == []


def test_each_of_a_hundred_thousand_points_can_be_reached(browser, tmp_path):
    table = large_table()
    open_page(browser, write_page(tmp_path, table))
    check_readout(browser, table.slice(99_999).to_pylist()[0])
    find(browser, "#map").send_keys(Keys.LEFT, Keys.LEFT, Keys.DOWN)
    (row,) = table.slice(99_999 - 201, 1).to_pylist()
    until(browser, lambda: shown_point(browser) == (row["size"], row["n"]))
    check_readout(browser, row)


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)  # Firefox does not report its CPU time.
def test_a_hundred_thousand_points_open_in_two_seconds_of_cpu(browser, tmp_path):
    def cpu_seconds():
        metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")

    page = write_page(tmp_path, large_table())
    browser.execute_cdp_cmd("Performance.enable", {})
    open_page(browser, page)
    print(f"{page.stat().st_size / 1e6:.0f} MB opened in {cpu_seconds():.2f} s of CPU.")
    assert 0 < cpu_seconds() < 2
