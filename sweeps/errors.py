"""The one exception that the commands print without a traceback."""


class SweepError(Exception):
    """Something the user can mend. The message names the cause in a line or two."""
