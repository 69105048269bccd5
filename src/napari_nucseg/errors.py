"""The one error type whose message is written for the user."""


class NucsegError(ValueError):
    """Bad input. The message names the cause; widgets and commands show it with no traceback."""


class Cancelled(NucsegError):
    """Raised by a `progress` callback to stop the work that called it."""


class UnequalFrames(NucsegError):
    """A folder's pictures differ in size, so are not the planes of one stack."""
