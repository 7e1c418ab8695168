import pytest

from sweeps.redaction import redact


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("at http://me:p@ss@host:5000/api failed", "at http://***@host:5000/api failed"),
        ("http://ada@uni.edu:pass@host:5000", "http://***@host:5000"),
        ("s3://KEY:se/cr+et@bucket/dir", "s3://***@bucket/dir"),
        ("https://token@host?a=1&access_token=abc&b=2", "https://***@host?a=1&access_token=***&b=2"),
        ("the key was hunter22.", "the key was ***."),
        ("http://host:5000/a, size=1, me@host", "http://host:5000/a, size=1, me@host"),
    ],
)
def test_credentials_are_hidden_and_the_rest_is_kept(monkeypatch, text, shown):
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "hunter22")
    monkeypatch.setenv("USE_TOKEN", "1")
    assert redact(text) == shown
