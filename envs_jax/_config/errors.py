"""The one error that bad input raises."""


class InputError(ValueError):
    """A user's file, setting or argument is wrong. The message names the cause and the fix."""

    def __init__(self, message: str, about: str | None = None) -> None:
        """`about` is the name or the setting at fault, by which it can be found in a file."""
        super().__init__(message)
        self.about = about
