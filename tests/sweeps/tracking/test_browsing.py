"""MLflow's pages as a user sees them, in the Chromium that is on PATH."""

import re
import shutil

import pytest
from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import WebDriverWait

pytestmark = pytest.mark.slow


@pytest.fixture
def browser(tmp_path, monkeypatch, require):
    require("chromium", "chromedriver")
    monkeypatch.setenv("SE_OFFLINE", "true")
    monkeypatch.setenv("SE_AVOID_STATS", "true")
    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (
        "--headless",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--window-size=1600,1000",
        f"--user-data-dir={tmp_path / 'browser'}",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def until(browser, condition):
    """The page redraws as it loads, so a step that loses its element is tried again."""
    return WebDriverWait(browser, 90, ignored_exceptions=[WebDriverException]).until(lambda _: condition())


def click(browser, xpath):
    until(browser, lambda: browser.find_element(By.XPATH, xpath).click() or True)


def lists(browser, *names):
    links = (By.CSS_SELECTOR, ".ag-row a[href*='/runs/']")
    until(browser, lambda: sorted(link.text for link in browser.find_elements(*links)) == sorted(names))


def search(browser, query):
    box = browser.find_element(By.CSS_SELECTOR, "[data-testid=search-box]")
    box.send_keys(Keys.CONTROL, "a")
    box.send_keys(query, Keys.ENTER)


def text(browser):
    return browser.find_element(By.TAG_NAME, "body").text


def test_a_user_finds_filters_compares_and_opens_sweeps(folder, browser):
    typed = "my rates"
    tracked = ("tracking.enabled=true", "measures=[bounds]")
    folder.sweep(*tracked, "family=gaussian", "name=means")
    folder.sweep(*tracked, "family=poisson", f"name='{typed}'")
    folder.write("mine.py", "def one(point): return {'x': point.size}")
    grid = ("grid.size=log:1:10:100", "grid.n=log:1e3:1e9:100")
    folder.sweep("tracking.enabled=true", "measures=[mine.one]", "name=large", *grid)
    server = folder.start(module="sweeps.ui")
    link = re.search(r"http://127\.0\.0\.1:\S+", server.stdout.readline()).group()

    # A sweep is one row, however large, and all the runs fit in the first request.
    browser.get(link)
    lists(browser, "means", typed, "large")
    assert int(until(browser, lambda: re.search(r"(\d+) matching runs", text(browser))).group(1)) < 25
    search(browser, "params.family = 'poisson'")
    lists(browser, typed)
    search(browser, "attributes.run_name LIKE 'larg%'")
    lists(browser, "large")

    search(browser, "params.measures LIKE '%bounds%'")
    lists(browser, "means", typed)
    for name in ("means", typed):
        click(browser, f"//div[@role='row'][.//a[.='{name}']]//input[contains(@class, 'ag-checkbox-input')]")
    click(browser, "//button[.='Compare']")
    until(browser, lambda: "Comparing 2 Runs" in text(browser))
    row = (By.XPATH, "//tr[th[.='family']]")
    until(browser, lambda: {"gaussian", "poisson"} <= set(browser.find_element(*row).text.split()))

    browser.get(link)
    click(browser, f"//a[.='{typed}']")
    click(browser, "//*[@role='tab'][.='Artifacts']")
    click(browser, "//*[text()='phase_map.png']")
    widest = "return Math.max(0, ...[...document.images].map(image => image.naturalWidth))"
    until(browser, lambda: browser.execute_script(widest) > 1000)

    click(browser, "//*[text()='report.html']")
    browser.switch_to.frame(until(browser, lambda: browser.find_element(By.TAG_NAME, "iframe")))
    until(browser, lambda: "Phase map" in text(browser) and browser.execute_script(widest) > 1000)

    server.terminate()
    assert server.communicate(timeout=60)[1] == ""
