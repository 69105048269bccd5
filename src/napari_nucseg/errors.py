"""The one error type whose message is written for the user."""


class NucsegError(ValueError):
    """Bad input. The message names the cause; widgets and commands show it with no traceback."""
