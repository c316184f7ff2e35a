"""The one error that bad input raises."""


class InputError(ValueError):
    """A user's file, setting or argument is wrong. The message names the cause and the fix."""
