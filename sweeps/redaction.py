"""Keeps credentials out of every message that is printed or stored."""

import os
import re

_SECRET_VARIABLE = re.compile(r"TOKEN$|SECRET|PASSWORD$|ACCESS_KEY|API_KEY")
# Heuristic: shorter values, such as `1` or `true`, would blot out ordinary words.
_MIN_SECRET_LENGTH = 6


def redact(text: str) -> str:
    """Hide the login in any URL, and the value of any environment variable that is named like a secret."""
    text = re.sub(r"(?<=://)[^\s/:]*(:\S*)?@", "***@", text)
    text = re.sub(r"(?i)(?<=[?&])(\w*(?:password|token|secret|key)\w*)=[^\s&]+", r"\1=***", text)
    for name, value in os.environ.items():
        if len(value) >= _MIN_SECRET_LENGTH and _SECRET_VARIABLE.search(name):
            text = text.replace(value, "***")
    return text
