from .errors import NucsegError as NucsegError
