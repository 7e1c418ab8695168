"""A report kept in S3: written by a sweep, drawn again in place, and read in a browser."""

import sys

import pytest

from tests.sweeps.report.screen import check_readout, open_page, point_at
from tests.sweeps.tracking.test_browsing import browser  # noqa: F401 (a fixture)

pytestmark = pytest.mark.slow
KEYS = {"AWS_ACCESS_KEY_ID": "a-test-key", "AWS_SECRET_ACCESS_KEY": "a-test-secret"}
CONNECT = """
import pathlib, sys
from pyarrow import fs
patient = fs.AwsStandardS3RetryStrategy(max_attempts=20)
s3 = fs.S3FileSystem(endpoint_override="http://s3:8333", allow_bucket_creation=True, retry_strategy=patient)
"""
FETCH = """
with s3.open_input_file("permmix/out/s/report.html") as file:
    pathlib.Path(sys.argv[1]).write_bytes(file.read())
    print(file.metadata()["Content-Type"].decode())
"""


@pytest.fixture(scope="module")
def stored(site, require):
    """A sweep's table and a copy of its page, both read from S3."""
    require("weed")
    head, page = site["head"], site.base / "report.html"
    site.env |= KEYS | {"AWS_ENDPOINT_URL": "http://s3:8333", "AWS_EC2_METADATA_DISABLED": "true"}
    site.env["AWS_DEFAULT_REGION"] = "us-east-1"
    head.start(
        "weed",
        "server",
        f"-dir={site.scratch}",
        "-ip=127.0.0.1",
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=64",
        "-volume.max=100",
        "-s3",
    )
    site.wait_until(lambda: head.listens(8333))
    head.run(sys.executable, "-c", CONNECT + "s3.create_dir('permmix')")
    sweep = ("cluster=serial", "tracking.enabled=false", "output=s3://permmix/out", "name=s")
    site.sweep(*sweep, "measures=[bounds]", "grid.size=[0.2,2]", "grid.n=[10,1000]")
    assert "text/html" in head.run(sys.executable, "-c", CONNECT + FETCH, page)
    first = page.read_bytes()
    head.run(sys.executable, "-c", CONNECT + "s3.delete_file('permmix/out/s/report.html')")
    head.run(sys.executable, "-m", "sweeps.report", "s3://permmix/out/s")
    head.run(sys.executable, "-c", CONNECT + FETCH, page)
    assert page.read_bytes() == first
    return site.table("s3://permmix/out/s"), page


def test_a_page_from_s3_shows_the_table_in_s3(stored, browser):  # noqa: F811
    table, page = stored
    open_page(browser, page)
    for row in table.to_pylist():
        point_at(browser, table, row)
        check_readout(browser, row)
