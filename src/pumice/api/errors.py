"""The one exception that reaches users."""


class PumiceError(Exception):
    """Something that the user can fix. The message says what, and is shown without a traceback."""
