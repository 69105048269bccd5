"""A method's planes, each computed once, in bounded memory."""

from collections.abc import Callable

from ..errors import Cancelled, NucsegError, UnreadablePlane
from .memo import Memo
from .method import PlaneLabels

CACHE_BYTES = 128 * 2**20


class PlaneCache:
    """Thread-safe. Holds the planes of one method, so it can never serve older settings."""

    def __init__(
        self, segment: Callable[[int], PlaneLabels], arrived: Callable[[int], object] | None = None
    ) -> None:
        """`arrived` is told of each plane that has been computed, whoever asked for it."""
        self.errors: dict[int, Exception] = {}
        """Why planes could not be computed when last tried, in words for the user."""
        self._segment, self._arrived = segment, arrived
        self._recent: Memo[int, PlaneLabels] = Memo(CACHE_BYTES, lambda plane: plane.nbytes)
        self._held: dict[int, PlaneLabels] | None = None

    def peek(self, z: int) -> PlaneLabels | None:
        return self._recent.peek(z) or (self._held or {}).get(z)

    def get(self, z: int) -> PlaneLabels:
        """The plane, computed in the calling thread unless another is already at it."""
        new = self._arrived and self.peek(z) is None
        plane = self._recent.get(z, lambda: self.peek(z) or self._compute(z))
        if (held := self._held) is not None:
            held[z] = plane
        if new and self._arrived:
            self._arrived(z)
        return plane

    def hold(self, everything: bool) -> None:
        """Evict nothing while a view shows all planes at once."""
        if not everything:
            self._held = None
        elif self._held is None:
            self._held = self._recent.snapshot()

    def _compute(self, z: int) -> PlaneLabels:
        """A failure is that plane's alone, and never passes for a plane without objects."""
        try:
            plane = self._segment(z)
        except Cancelled:
            raise
        except (UnreadablePlane, OSError) as error:
            self.errors[z] = UnreadablePlane(f"Plane {z}: {error}")
            raise self.errors[z] from error
        except NucsegError as error:
            self.errors[z] = NucsegError(f"Plane {z}: {error}")
            raise self.errors[z] from error
        except MemoryError as error:
            self.errors[z] = NucsegError(f"Plane {z}: there is not enough memory to segment it.")
            raise self.errors[z] from error
        except Exception:
            # A fault of ours. It keeps its type and its traceback, so that it can be reported.
            self.errors[z] = RuntimeError(
                f"Plane {z} was not segmented, through a fault in NucSeg and not in your image."
            )
            raise
        self.errors.pop(z, None)
        return plane
