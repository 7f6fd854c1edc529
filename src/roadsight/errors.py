"""The one exception that bad input raises."""


class InputError(ValueError):
    """Input that Roadsight refuses. The message names the file, the cause and the way out."""
