"""Headless Chromium and Firefox that reach nothing but loopback."""

import os
import shutil

from selenium import webdriver

PROGRAMS = {"chromium": ("chromium", "chromedriver"), "firefox": ("firefox-esr", "geckodriver")}
WIDTH, HEIGHT = 1600, 1000


def chromium(profile):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = ["--headless", "--disable-dev-shm-usage", "--disable-background-networking", "--no-proxy-server"]
    flags += [f"--window-size={WIDTH},{HEIGHT}", f"--user-data-dir={profile}"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    for flag in flags + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def firefox(profile):
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    for flag in ("--headless", f"--width={WIDTH}", f"--height={HEIGHT}"):
        options.add_argument(flag)
    # Every name resolves to loopback.
    options.set_preference("network.dns.forceResolve", "127.0.0.1")
    options.set_preference("network.proxy.type", 0)
    options.set_preference("network.connectivity-service.enabled", False)
    profile.mkdir()
    service = webdriver.FirefoxService(shutil.which("geckodriver"), env=os.environ | {"HOME": str(profile)})
    return webdriver.Firefox(options, service)
