"""MLflow's page as a user sees it, in Chromium and Firefox. What is on screen is compared with the tables."""

import json
import math
import os
import re
import signal
import socket
import subprocess
import sys
import urllib.request
from contextlib import suppress

import pyarrow.parquet as pq
import pytest
from selenium.common.exceptions import WebDriverException
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import WebDriverWait

from sweeps.environment import QUIET_MLFLOW
from tests.sweeps.conftest import ROOT, Folder
from tests.sweeps.tracking import browsers
from tests.sweeps.tracking.conftest import Ui

pytestmark = pytest.mark.slow

MEASURES = "measures=[spectrum,bounds,regret,mine.gappy]"
SWEEPS = {
    "my rates": ("family=poisson", "design=[uniform,two_point]", "grid.size=log:0.1:100:12", MEASURES),
    "means": ("family=gaussian", "grid.size=log:0.3:10:5", MEASURES),
}
SHARED = ("tracking.enabled=true", "grid.n=[100,1e4,1e6]")
GAPPY = "def gappy(point): return {'gappy': point.size if point.size < 9 else float('inf')}"
CURVES_AT_A_MILLION = {
    "n=1e6 uniform (my rates)": ("my rates", "uniform"),
    "n=1e6 two_point (my rates)": ("my rates", "two_point"),
    "n=1e6 (means)": ("means", "uniform"),
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("study").resolve())
    folder.write("mine.py", GAPPY)
    for name, settings in SWEEPS.items():
        folder.sweep(*SHARED, *settings, f"name='{name}'")
    return folder


@pytest.fixture(scope="module")
def served(study):
    server = Ui(study)
    yield server
    assert server.stop() == ""


@pytest.fixture(params=browsers.PROGRAMS)
def browser(request, tmp_path, monkeypatch, require):
    require(*browsers.PROGRAMS[request.param])
    monkeypatch.setenv("SE_OFFLINE", "true")
    monkeypatch.setenv("SE_AVOID_STATS", "true")
    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
    with getattr(browsers, request.param)(tmp_path / "browser") as driver:
        yield driver


def until(browser, condition):
    """The page redraws as it loads, so a step that loses its element is tried again."""
    return WebDriverWait(browser, 90, ignored_exceptions=[WebDriverException]).until(lambda _: condition())


def visit(browser, link):
    browser.get("about:blank")
    browser.get(link)


def click(browser, xpath):
    until(browser, lambda: browser.find_element(By.XPATH, xpath).click() or True)


def lists(browser, *names):
    script = """return [...document.querySelectorAll(".ag-row a[href*='/runs/']")].map(a => a.textContent)"""
    until(browser, lambda: sorted(browser.execute_script(script)) == sorted(names))


def search(browser, query, box="[data-testid=search-box]"):
    field = until(browser, lambda: browser.find_element(By.CSS_SELECTOR, box))
    field.send_keys(Keys.CONTROL, "a")
    field.send_keys(query, Keys.ENTER)


def text(browser):
    return browser.find_element(By.TAG_NAME, "body").text


def overview(browser):
    """The metrics that a run's Overview lists."""
    pattern = r"Metrics \((\d+)\)\nMetric\nValue\n(.*?)\nParameters \("
    count, listed = until(browser, lambda: re.search(pattern, text(browser), re.DOTALL)).groups()
    words = listed.split()
    assert len(words) == 2 * int(count)
    return dict(zip(words[::2], map(float, words[1::2]), strict=True))


def chart(browser, key):
    """The points that the chart of a metric draws for each run, once it has all three."""
    search(browser, f"^{key}$", box="[placeholder='Search metric charts']")
    script = """
        const plots = [...document.querySelectorAll('.js-plotly-plot')];
        const plot = plots.find(plot => plot.data?.some(trace => trace.metricKey == arguments[0]));
        if (!plot || plot.querySelector('.xtitle')?.textContent != 'size') return '{}';
        const points = trace => trace.x.map((x, i) => [x, trace.y[i]]).filter(([x, y]) => Number.isFinite(y));
        const traces = plot.data.filter(t => t.x?.length).map(t => [t.name, points(t)]);
        return JSON.stringify(Object.fromEntries(traces));  // Firefox's driver would round the numbers.
    """

    def drawn():
        traces = json.loads(browser.execute_script(script, key))
        return traces.keys() == CURVES_AT_A_MILLION.keys() and traces

    return until(browser, drawn)


def rows(study, sweep, design):
    table = pq.read_table(study.path / "results" / sweep / "results.parquet").to_pylist()
    return [row for row in table if (row["n"], row["design"]) == (10**6, design)]


def assert_the_manuals_search_compares_curves(browser, study):
    manual = (ROOT / "docs/mlflow.md").read_text(encoding="utf-8")
    until(browser, lambda: "n=100 (means)" in text(browser))
    search(browser, re.search(r"Compare two sweeps' curves.*?`(.*?)`", manual)[1])
    lists(browser, *CURVES_AT_A_MILLION)
    for key in ("regret_gap", "worst_lower", "gappy"):
        for name, points in chart(browser, key).items():
            table = rows(study, *CURVES_AT_A_MILLION[name])
            assert points == [[row["size"], row[key]] for row in table if math.isfinite(row[key])]


def assert_shows_the_report(browser, name):
    click(browser, f"//a[.='{name}']")
    click(browser, "//*[@role='tab'][.='Artifacts']")
    click(browser, "//*[text()='phase_map.png']")
    widest = "return Math.max(0, ...[...document.images].map(image => image.naturalWidth))"
    until(browser, lambda: browser.execute_script(widest) > 1000)
    click(browser, "//*[text()='report.html']")
    browser.switch_to.frame(until(browser, lambda: browser.find_element(By.TAG_NAME, "iframe")))
    until(browser, lambda: "Phase map" in text(browser) and browser.execute_script(widest) > 1000)
    browser.switch_to.default_content()


def test_a_user_finds_filters_compares_and_opens_sweeps(served, browser):
    browser.get(f"http://127.0.0.1:{served.port}/")
    assert "Open the whole link" in text(browser)

    visit(browser, served.link)
    lists(browser, *SWEEPS)
    assert {"poisson", "gaussian", "max_worst_lower"} <= set(text(browser).split())
    assert "Assistant" not in text(browser)
    for name in SWEEPS:
        click(browser, f"//div[@role='row'][.//a[.='{name}']]//input[contains(@class, 'ag-checkbox-input')]")
    click(browser, "//button[.='Compare']")
    row = (By.XPATH, "//tr[th[.='family']]")
    until(browser, lambda: {"gaussian", "poisson"} <= set(browser.find_element(*row).text.split()))

    visit(browser, served.link)
    lists(browser, *SWEEPS)
    search(browser, "params.family = 'gaussian'")
    lists(browser, "means")
    search(browser, "params.design = 'two_point'")
    lists(browser, "my rates")
    assert_shows_the_report(browser, "my rates")


def test_comparing_designs_invents_no_setting(served, browser):
    browser.get(served.curves_link)
    until(browser, lambda: "n=100 (means)" in text(browser))
    search(browser, "params.n = '1000000'")
    lists(browser, *CURVES_AT_A_MILLION)
    for name in CURVES_AT_A_MILLION:
        click(browser, f"//div[@role='row'][.//a[.='{name}']]//input[contains(@class, 'ag-checkbox-input')]")
    click(browser, "//button[.='Compare']")
    script = """
        const axes = document.querySelector('.pcp-plot')?.data?.[0].dimensions ?? [];
        return axes.find(axis => axis.label == 'design.atoms');
    """
    axis = until(browser, lambda: browser.execute_script(script))
    assert sorted(axis["ticktext"][value] for value in axis["values"]) == ["64", "64", "n/a"]


def test_charts_and_overviews_show_the_numbers_of_the_tables(study, served, browser):
    browser.get(served.curves_link)
    assert_the_manuals_search_compares_curves(browser, study)

    click(browser, "//a[.='n=1e6 uniform (my rates)']")
    shown, last = overview(browser), rows(study, "my rates", "uniform")[-1]
    assert "gappy" not in shown
    assert {"size", "worst_lower", "worst_upper", "regret_gap", "regret_gap_error"} <= shown.keys()
    for key, value in shown.items():
        assert value == pytest.approx(
            float(last[key]) if key in last else math.log10(last[key.removeprefix("log10_")])
        )

    visit(browser, served.link)
    click(browser, "//a[.='my rates']")
    shown, elbows = (
        overview(browser),
        pq.read_table(study.path / "results/my rates/elbows.parquet").to_pydict(),
    )
    assert shown["elbow_log10_n"] == 6
    assert any(values[0] is not None and values[-1] is None for values in elbows.values())
    for key in elbows.keys() - {"family", "n"}:
        if not isinstance(elbows[key][-1], str):
            assert shown.get(key) == elbows[key][-1], key


@pytest.fixture(scope="module")
def remote_link(study, tmp_path_factory):
    """Logs the sweeps to a plain MLflow server, and gives the link that the last one prints."""
    home = tmp_path_factory.mktemp("server")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    command += ["--gunicorn-opts=--threads=8", "--backend-store-uri=sqlite:///mlflow.db"]
    env = study.env | QUIET_MLFLOW | {"HOME": str(home), "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    server = subprocess.Popen(command, cwd=home, env=env, process_group=0)

    def answers():
        assert server.poll() is None
        with (
            suppress(OSError),
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{uri}/health"),
        ):
            return True

    try:
        uri = f"http://127.0.0.1:{port}"
        study.wait_until(answers)
        for name in [*SWEEPS, "means"]:  # The rerun adds no run.
            said = study.sweep(*SHARED, *SWEEPS[name], f"name='{name}'", f"tracking.uri={uri}")
        yield re.search(r"Browse: +(\S+)", said)[1]
    finally:
        os.killpg(server.pid, signal.SIGTERM)
        server.wait(60)


def test_a_remote_server_has_the_same_views(study, remote_link, browser):
    browser.get(remote_link)
    lists(browser, *SWEEPS)
    click(browser, "//button[contains(., 'Sweeps')]")
    click(browser, "//*[text()='Curves']")
    until(browser, lambda: "n=100 (means)" in text(browser))
    click(browser, "//label[.//input[@value='CHART']]")
    assert_the_manuals_search_compares_curves(browser, study)
    visit(browser, remote_link)
    assert_shows_the_report(browser, "means")
