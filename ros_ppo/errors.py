"""The one error that is shown to users as a line of text, with no traceback."""


class RosPpoError(ValueError):
    """A problem that the user can correct. The message names the cause."""
