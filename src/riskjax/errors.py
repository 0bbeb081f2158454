"""The one exception that bad input raises."""


class InputError(ValueError):
    """Something that the user supplied is wrong. The message names the place, the cause and the remedy."""
