"""Match the images of one folder with those of another, by name."""

from pathlib import Path

from ..errors import NucsegError
from .formats import format_of, is_frames, stem
from .formats.folder import entries
from .formats.scene import reading
from .outlines import QUPATH_SUFFIX

LABELS_FILE = "labels.ome.tif"
# Not .json: folders of images often have notes in it.
OUTLINE_SUFFIXES = (".roi", ".zip", QUPATH_SUFFIX)
ANALYSIS_SUFFIX = ".nucseg"


def paired(first: Path, second: Path, *, analyses: bool = False) -> dict[str, tuple[Path, Path]]:
    """By name, each image in the folder `second` with its namesake in `first`.

    Two files are one pair. So are a file and a folder of frames. A folder of results, or one that
    holds a folder of results for each name, stands for the labels in it. With `analyses`,
    a saved analysis in `first` stands for the image of its name; without, it is passed over.
    """
    first, second = _labels_or_itself(first), _labels_or_itself(second)
    if not (is_frames(first) and is_frames(second)):
        return {stem(first): (first, second)}
    ours, theirs = by_name(first), by_name(second)
    if analyses:
        ours |= {p.stem: p for p in entries(first) if p.suffix.lower() == ANALYSIS_SUFFIX}
    if not theirs:
        raise NucsegError(f"{second} holds no images.")
    if unmatched := [path.name for name, path in theirs.items() if name not in ours]:
        raise NucsegError(f"{first} has nothing named like {', '.join(unmatched[:5])} in {second}.")
    return {name: (ours[name], path) for name, path in theirs.items()}


def _labels_or_itself(path: Path) -> Path:
    return path / LABELS_FILE if (path / LABELS_FILE).is_file() else path


def by_name(folder: Path) -> dict[str, Path]:
    """A folder's images, without their suffixes or a trailing "_labels"."""
    found: dict[str, Path] = {}
    with reading(folder):
        for path in entries(folder):
            if format_of(path) or path.is_dir() or path.suffix.lower() in OUTLINE_SUFFIXES:
                name = stem(path) if format_of(path) or path.is_dir() else path.stem
                name = name.removesuffix("_labels")
                if name in found:
                    raise NucsegError(f"both {found[name].name} and {path.name} are named {name}")
                found[name] = _labels_or_itself(path)
    return found
