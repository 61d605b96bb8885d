"""The one error that is shown to users as a line of text, with no traceback."""


class RosPpoError(ValueError):
    """Something the user can put right. The message names the cause."""
