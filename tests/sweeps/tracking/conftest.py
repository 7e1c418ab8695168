import http.client
import json
import re
from contextlib import closing

import pytest


class Ui:
    """A running `python -m sweeps.ui`."""

    def __init__(self, folder, *arguments):
        self.process = folder.start(*arguments, module="sweeps.ui")
        line = self.process.stdout.readline()
        assert line.startswith("Open "), self.process.communicate(timeout=60)
        self.link, self.curves_link = line.split()[1], self.process.stdout.readline().split()[-1]
        found = re.fullmatch(r"http://127\.0\.0\.1:(\d+)/\?token=(\w+)#/experiments/(\d+)/.*", self.link)
        self.port, self.token, self.experiment = found.groups()

    def ask(self, route, body=None, method=None, **headers):
        """The status, content and headers of the answer. No token is sent unless it is given."""
        with closing(http.client.HTTPConnection("127.0.0.1", int(self.port), timeout=120)) as connection:
            headers = {key.replace("_", "-"): value for key, value in headers.items()}
            headers["Content-Type"] = "application/json"
            connection.request(
                method or ("POST" if body else "GET"), route, body and json.dumps(body), headers
            )
            response = connection.getresponse()
            return response.status, response.read(), response.headers

    def api(self, route, body=None, status=200):
        answer = self.ask(f"/ajax-api/2.0/mlflow/{route}", body, Authorization=f"Bearer {self.token}")
        assert answer[0] == status, answer[1]
        return json.loads(answer[1])

    def sweeps(self):
        """The runs that are not nested, by name."""
        found = {}
        for run in self.api("runs/search", {"experiment_ids": [self.experiment]}).get("runs", []):
            tags = {tag["key"]: tag["value"] for tag in run["data"]["tags"]}
            if "mlflow.parentRunId" not in tags:
                assert run["info"]["run_name"] not in found
                found[run["info"]["run_name"]] = run["info"] | {"tags": tags}
        return found

    def artifact(self, run, name):
        status, content, _ = self.ask(
            f"/get-artifact?path={name}&run_uuid={run['run_id']}&token={self.token}"
        )
        assert status == 200, content
        return content

    def stop(self):
        """Returns what it wrote to stderr."""
        self.process.terminate()
        return self.process.communicate(timeout=60)[1]


@pytest.fixture
def ui(folder):
    return lambda *arguments: Ui(folder, *arguments)
