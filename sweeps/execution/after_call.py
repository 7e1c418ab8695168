"""Runs a function as soon as a library call returns to the user's code.

A file that changes during a call that was given its name is that call's output. Over any longer time, such
as a whole point, an edit by the user could be mistaken for output.
"""

import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

_thread = threading.local()  # `waiting` holds, by frame, the functions to run


def when_resumed(frame: FrameType | None, function: Callable[[], None]) -> bool:
    """Call `function` when `frame` next runs. Returns False if there is no frame or a debugger is tracing."""
    if frame is None or sys.gettrace() not in (None, _ignore_call):
        return False
    vars(_thread).setdefault("waiting", {}).setdefault(frame, []).append(function)
    frame.f_trace, frame.f_trace_opcodes = _resume, True
    sys.settrace(_ignore_call)  # A frame's own trace function is called only while there is a global one.
    return True


def _ignore_call(frame: FrameType, event: str, argument: Any) -> None:
    return None


def _resume(frame: FrameType, event: str, argument: Any) -> None:
    frame.f_trace, frame.f_trace_opcodes = None, False
    functions = _thread.waiting.pop(frame, [])
    if not _thread.waiting:
        sys.settrace(None)
    for function in functions:
        function()
