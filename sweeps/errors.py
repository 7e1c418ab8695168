"""The exceptions that the commands print without a traceback."""


class SweepError(Exception):
    """A problem that the user can fix. The message names the cause in a line or two."""


class InputChangedError(SweepError):
    """A file that the user's code reads has changed mid-sweep, so that a table would mix its versions."""


class SettingsError(SweepError, ValueError):
    """A setting, or a file that one names, was refused before any work began."""
