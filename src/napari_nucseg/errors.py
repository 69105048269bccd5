"""The one error type whose message is written for the user."""


class NucsegError(ValueError):
    """Bad input. The message names the cause; widgets and commands show it with no traceback."""


class Cancelled(NucsegError):
    """Raised by a `progress` callback to stop the work that called it."""


class UnequalFrames(NucsegError):
    """A folder's pictures differ in size, so are not the planes of one stack."""


class SeveralStacks(NucsegError):
    """A folder holds whole stacks, so is not the frames of one."""


class UnreadablePlane(NucsegError):
    """A plane's pixels could not be had. They may be there at the next try."""


class MissingImage(NucsegError):
    """A saved analysis's image is not where it was. The user may know where it is now."""


class SavedElsewhere(NucsegError):
    """An analysis's file has been saved over by another window, whose work a save would lose."""
