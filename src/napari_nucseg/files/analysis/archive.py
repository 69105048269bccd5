"""The file of an analysis or an autosave: a zip of JSON and plain arrays."""

import json
import time
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import IO, Any

from ...errors import NucsegError
from ...image.image import Image, Source
from ...jobs import job_for
from ...labels.analysis import State
from ...labels.corrections import Corrections
from ...labels.method import StorableMethod
from ...labels.packing import pack_corrections, unpack_corrections
from ...labels.sketches import Sketch
from ...measure.settings import DepthSettings, MeasureSettings
from ...models.model import model_checksum
from ..migrations import VERSION, check_version, upgrade_analysis
from ..models import model_from_bytes, model_to_bytes
from .image_record import ImageRecord

SUFFIX = ".nucseg"
FORMAT = "napari-nucseg analysis"
MAX_BYTES = 2 * 2**30

_model_bytes = lru_cache(maxsize=2)(model_to_bytes)


@dataclass(frozen=True)
class SavedAnalysis:
    """What the header of a file says. Reading it touches neither labels nor pixels."""

    path: Path
    kind: str
    saved_at: float
    """Seconds since 1970."""
    image: ImageRecord
    settings: dict[str, Any]
    depth: DepthSettings
    measure: MeasureSettings
    regions: tuple[Sketch, ...]
    corrected: tuple[int, ...]
    """The planes that are edited or reviewed."""
    found: tuple[int, ...]
    """The planes whose labels are stored."""
    follows: str | None
    """In an autosave, the checksum of the save from which it went on."""

    @property
    def source(self) -> Source | None:
        """Its image: in the first of its likely places that exists, else where it was."""
        return next(iter(self.image.places(self.path)), self.image.source)

    @property
    def checksums(self) -> tuple[str, ...]:
        return self.image.checksums


class Archive:
    """An open file. Whatever is wrong with its content is a `NucsegError`."""

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self.path = path
        with self.parsing():
            self._zip = zipfile.ZipFile(file)
            if sum(member.file_size for member in self._zip.infolist()) > MAX_BYTES:
                raise NucsegError(
                    f"{path} holds over {MAX_BYTES >> 30} GB, too much for an analysis."
                )
            header = json.loads(self._zip.read("analysis.json"))
            check_version(header["version"], str(path))
            written = time.mktime((*self._zip.getinfo("analysis.json").date_time, 0, 0, -1))
            header = upgrade_analysis(header, written)
            self.about = SavedAnalysis(
                path,
                job_for(header["kind"]).kind,
                float(header["saved_at"]),
                ImageRecord.from_dict(header["image"]),
                dict(header["settings"]),
                DepthSettings.from_dict(header["depth"]),
                MeasureSettings.from_dict(header.get("measure", {})),
                tuple(map(Sketch.from_dict, header.get("regions", ()))),
                tuple(map(int, header["planes"])),
                tuple(map(int, header["found"])),
                header.get("follows"),
            )

    def method(self, image: Image, settings: Mapping[str, Any]) -> StorableMethod:
        from_stored = job_for(self.about.kind).method_class().from_stored
        with self.parsing():
            model = model_from_bytes(self._zip.read("model.npz"), self.about.kind)
            shipped = from_stored(image, settings, None)
        same = model_checksum(model) == model_checksum(shipped.model_in_use)
        return shipped if same else from_stored(image, settings, model)

    def corrections(self, method: StorableMethod) -> dict[int, Corrections]:
        """For the image as it was saved."""
        shape = self.about.image.shape or method.shape
        planes = range(shape[0] if len(shape) == 3 else 1)
        with self.parsing():
            return {
                planes.index(z): unpack_corrections(
                    self._zip.read(f"planes/{z}.npz"), shape[-2:], method.dtype
                )
                for z in self.about.corrected
            }

    def found(self) -> dict[int, bytes]:
        with self.parsing():
            return {z: self._zip.read(f"found/{z}.npz") for z in self.about.found}

    @contextmanager
    def parsing(self) -> Iterator[None]:
        try:
            yield
        except NucsegError:
            raise
        except Exception as error:  # zipfile, json and NumPy each fail in their own ways
            raise NucsegError(f"{self.path} is not a saved analysis, or it is damaged.") from error


@contextmanager
def reading_file(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise NucsegError(f"Could not read {path}: {error.strerror or error}.") from error


def describe_analysis(path: str | Path) -> SavedAnalysis:
    path = Path(path).absolute()
    with reading_file(path) as file:
        return Archive(path, file).about


def analyses_beside(image: Path) -> list[SavedAnalysis]:
    """Those in the same folder as this file or folder that are of it, newest first."""
    image, found = image.absolute(), []
    for path in image.parent.glob(f"[!.]*{SUFFIX}"):
        with suppress(NucsegError):
            about = describe_analysis(path)
            if about.source and about.source.path.resolve() == image.resolve():
                found.append(about)
    return sorted(found, key=lambda about: about.saved_at, reverse=True)


def write_archive(
    path: Path,
    state: State,
    image: ImageRecord,
    *,
    found: Mapping[int, bytes] | None = None,
    follows: str | None = None,
) -> float:
    """Write straight to `path`, and return the time that the file states."""
    found, now = found or {}, time.time()
    header = {
        "format": FORMAT,
        "version": VERSION,
        "made_by": f"napari-nucseg {metadata.version('napari-nucseg')}",
        "saved_at": now,
        "kind": state.method.kind,
        "image": image.to_dict(),
        "settings": state.method.stored_settings(),
        "depth": state.depth.to_dict(),
        "measure": state.measure.to_dict(),
        "regions": [vars(sketch) for sketch in state.regions],
        "planes": list(state.corrections),
        "found": list(found),
        "follows": follows,
    }
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("analysis.json", json.dumps(header, indent=1))
        archive.writestr("model.npz", _model_bytes(state.method.model_in_use))
        for z, corrections in state.corrections.items():
            archive.writestr(f"planes/{z}.npz", pack_corrections(corrections))
        for z, packed in found.items():
            archive.writestr(f"found/{z}.npz", packed)
    return now
