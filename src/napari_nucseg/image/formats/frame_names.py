"""What the names of a folder's frames say of their position, time, channel and depth."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product, zip_longest

from ...errors import NucsegError
from .axes import MEANINGS, ambiguous
from .units import micrometres

UNKNOWN = "?"
# One letter that may be a site or a slice, a position or a plane. Alone, it counts planes.
MAYBE_POSITION = "p"

# A hyphen after a word joins; only one that stands alone, or after z, is a minus sign.
LENGTH = re.compile(
    r"((?:(?<![^\s_=(/z])-)?\d+(?:[.,]\d+)?)\s*([uµμnm]m|microns?)(?![a-z])", re.IGNORECASE
)
MOLAR = ("nM", "uM", "µM", "μM", "mM")
DYE = re.compile(
    r"dapi|hoechst(?: ?\d{5})?|draq\d|[em]?[gycrb]fp|fitc|tritc|cy\d(?:\.5)?|m?cherry|(?:td)?tomato"
    r"|dsred|tx ?red|texas ?red|rhodamine?|phalloidin|(?:alexa(?: ?fluor)?|af|atto) ?\d{3}"
    r"|bright ?field|bf|dic|phase(?: ?contrast)?|trans|red|green|blue|yellow|nuclei|dna|actin",
    re.IGNORECASE,
)
LASERS = {"355", "405", "440", "445", "458", "470", "488", "514", "532", "543", "552", "555"}
LASERS |= {"561", "568", "594", "633", "635", "638", "640", "642", "647", "730", "750"}


def _labelled(labels: str) -> str:
    return rf"(?<![a-z])(?:{labels})[ _=-]?(\d+)"


def _compiled(fields: list[tuple[str, str]]) -> list[tuple[re.Pattern, str]]:
    return [(re.compile(pattern, re.IGNORECASE), letters) for pattern, letters in fields]


# Each pattern has a group for each letter. They are tried in turn, on what the earlier have left.
SCHEMES = _compiled(
    [
        # Identifiers and dates, whose letters and digits would pass for other fields.
        (r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{24,})", UNKNOWN),
        (r"_([a-p]\d+_\d+)_(\d{4}y\d\dm\d\dd_\d\dh\d\dm|\d+d\d\dh\d\dm)", "PT"),  # Incucyte
        (r"((?:19|20)\d\d-?\d\d-?\d\d[ _t-]\d\d[-_.]?\d\d[-_.]?\d\d)", UNKNOWN),
        (r"img_(\d{9})_([^/]*)_(\d{3})(?=\.)", "TCZ"),  # Micro-Manager 1
        (r"(r\d+c\d+)(f\d+)p(\d+)-ch(\d+)(?:sk|t)(\d+)", "PPZCT"),  # Opera and Operetta
        (r"_([a-p]\d\d)_t(\d{4})(f\d{3})l\d\da\d\dz(\d+)c(\d+)", "PTPZC"),  # Yokogawa
        (r"(?<![a-z])([a-p]\d\d)(f\d+)d(\d)", "PPC"),  # ArrayScan and EVOS
        (r"([a-p] - \d+)(?=\()", "P"),  # IN Cell
        (r"(?<=wv )([^)]+?)(?= z \d| time \d|\))", "C"),
        (r"(?<![a-z])(w\d{3,})", "P"),
        (r"_w(\d[^_./\0]*)", "C"),  # MetaMorph and ImageXpress
        (r"(?<![a-z\d])([0-9a-f]{10,})(?![a-z\d])", UNKNOWN),
    ]
)
FIELDS = _compiled(
    [
        (r"(?<![a-z])(r(?:ow)?\d+[ _-]?c(?:ol)?\d+)", "P"),
        (_labelled("position|pos|site|field|fld|fov|tile|scene|series|stage|xy|well"), "P"),
        (_labelled("timepoint|time|tp|day"), "T"),
        (_labelled("channel|chan|ch|wavelength"), "C"),
        (_labelled("zslice|zstep|slice|plane|zs|z"), "Z"),
        (r"(?<![a-z])t[ _=]?(\d+)", "T"),
        (r"(?<![a-z\d])(\d+(?:[.,]\d+)?) ?(?:h|hrs?|min)(?![a-z\d])", "T"),
    ]
)
WELL = re.compile(r"(?<![A-Z\d])([A-P]\d{1,2})(?![a-zA-Z\d])")
# Letters that label nothing else, with a plate's columns.
WELL_OF_ONE_ROW = re.compile(r"(?<![A-Z\d])[ABDEGH](?:[01]\d|2[0-4])(?![a-zA-Z\d])")
LAST_FIELDS = [
    (re.compile(r"(?<![a-z])c[ _=]?(\d+)", re.IGNORECASE), "C"),
    (re.compile(r"(?<![a-z])([spfmxy]\d+)", re.IGNORECASE), MAYBE_POSITION),
    (WELL, MAYBE_POSITION),
]
# Ever finer ways to cut what is left, until it falls into parts.
CUTS = [
    re.compile(r"[^/]+"),
    re.compile(r"[^_]+"),
    re.compile(rf"(?:{DYE.pattern})(?![a-z])|\d+(?:[.,]\d+)?|[^\W\d_]+", re.IGNORECASE),
]
TAKEN = "\0"


@dataclass(frozen=True)
class Part:
    """A part of the names that is not the same in all of them."""

    axis: str
    values: tuple[str, ...]
    start: int
    """Where it is in the first name."""
    text: tuple[str, ...] = ()
    """As `values`, with their labels."""
    depths: tuple[float, ...] | None = None

    @cached_property
    def places(self) -> tuple[float, ...] | None:
        """The numbers of a labelled part. A hyphen that only some have is a minus sign."""
        if not self.text or not all(value.isdigit() for value in self.values):
            return None
        signs = [-1 if "-" in text else 1 for text in self.text]
        signs = signs if len(set(signs)) > 1 else [1] * len(signs)
        return tuple(sign * int(value) for sign, value in zip(signs, self.values, strict=True))

    @property
    def examples(self) -> str:
        shown = [value or "(none)" for value in dict.fromkeys(self.text or self.values)]
        return ", ".join(shown if len(shown) < 4 else [*shown[:2], "…", shown[-1]])


def parts_of(names: Sequence[str], axes: str | None = None) -> list[Part]:
    """The parts of the names that vary, each as P, T, C or Z.

    `axes` has the user's letter for each. "Z" alone says that all count planes, bar those that
    are plainly channels or times.
    """
    parts = _independent(_varying(names))
    if axes and len(axes) == len(parts) and {*axes} <= {*"PTCZ"}:
        return [replace(part, axis=axis) for part, axis in zip(parts, axes, strict=True)]
    along_z = [part for part in parts if part.axis == "Z"]
    if _count(along_z) > max((_count([part]) for part in along_z), default=0):
        # Each length has several planes, so it is something else, such as a thickness.
        parts = [replace(p, axis=UNKNOWN, depths=None) if p.depths else p for p in parts]
    doubtful = [part for part in parts if part.axis in (UNKNOWN, MAYBE_POSITION)]
    # Under a scheme, most combinations of the parts are there. Otherwise these are just names.
    combinations = math.prod(len(set(part.values)) for part in parts)
    unrelated = len(parts) == len(doubtful) and (len(parts) == 1 or combinations > 5 * len(names))
    # Frames that state their depths may be of several sites: none gets a depth that is not its own.
    sites = any(p.depths for p in parts) and all(p.depths or p.axis in "Pp" for p in parts)
    if axes == "Z" or ((unrelated or sites) and not axes):
        return [part if part.axis in "TC" else replace(part, axis="Z") for part in parts]
    listed = "; ".join(f"{part.examples} ({_meaning(part)})" for part in parts)
    if axes:
        raise NucsegError(
            f"the axes {axes} do not fit the {len(parts)} parts of its frames' names that vary: "
            f"{listed}. Give each a letter: P position, T time, C channel or Z depth"
        )
    parts = [replace(part, axis=part.axis.upper()) for part in parts]
    if any(part.axis == UNKNOWN for part in parts):
        problem = f"{len(parts)} parts of its frames' names vary, and not all are understood"
        raise ambiguous(f"{problem}: {listed}", _choices(parts))
    return parts


def possible_axes(names: Sequence[str]) -> dict[str, str]:
    """What the parts that vary might be, whatever they seem to be, each way in words."""
    return _choices([replace(part, axis=UNKNOWN) for part in _independent(_varying(names))], 40)


def _meaning(part: Part) -> str:
    return MEANINGS.get(part.axis.upper(), "not understood")


def _choices(parts: list[Part], most: int = 8) -> dict[str, str]:
    """The likeliest letters: numbers are planes sooner than words are."""

    def options(part: Part) -> str:
        if part.axis != UNKNOWN:
            return part.axis
        return "ZPTC" if part.values[0].isdigit() else "PCZT"

    choices: dict[str, str] = {}
    for letters in product(*map(options, parts)) if 0 < len(parts) <= 6 else ():
        if all(letters.count(axis) < 2 for axis in "TCZ") and len(choices) < most:
            pairs = zip(parts, letters, strict=True)
            choices["".join(letters)] = ", ".join(
                f"{next(filter(None, part.text or part.values))} is a {MEANINGS[axis]}"
                for part, axis in pairs
                if part.axis == UNKNOWN
            )
    return choices | {"Z": "the frames are planes, in the order of their names"}


def _varying(names: Sequence[str]) -> list[Part]:
    rest, parts = list(names), []
    for pattern, letters in SCHEMES:
        parts += _take(rest, pattern, letters)
    parts += _lengths(rest)
    for pattern, letters in FIELDS:
        parts += _take(rest, pattern, letters)
    # C02 is a well if other letters stand in its place, or if something else names the channels.
    rows = {found[1][0] for name in rest if (found := WELL.search(name))}
    one_row = all(WELL_OF_ONE_ROW.search(name) for name in rest)
    if len(rows) > 1 or one_row or (rows == {"C"} and any(part.axis == "C" for part in parts)):
        parts += _take(rest, WELL, "P", most=1)
    for pattern, letters in LAST_FIELDS:
        parts += _take(rest, pattern, letters)
    stems, suffixes = zip(*(name.rpartition(".")[::2] for name in rest), strict=True)
    for values, start in [*_columns(stems, 0, 0), (suffixes, len(stems[0]))]:
        parts.append(Part("C" if _are_dyes(values) else UNKNOWN, tuple(values), start))
    varying = [part for part in parts if len({value.lower() for value in part.values}) > 1]
    return sorted(varying, key=lambda part: part.start)


def _matches(rest: list[str], pattern: re.Pattern, most: int | None) -> list[tuple[re.Match, ...]]:
    """The first match in each name, then the second, while all have one. `rest` loses them."""
    if not pattern.search(rest[0]):
        return []
    columns = list(zip(*(pattern.finditer(name) for name in rest), strict=False))[:most]
    for column in columns:
        for i, found in enumerate(column):
            rest[i] = rest[i][: found.start()] + TAKEN * len(found[0]) + rest[i][found.end() :]
    return columns


def _take(
    rest: list[str], pattern: re.Pattern, letters: str, most: int | None = None
) -> list[Part]:
    return [
        Part(
            axis,
            tuple(found[group] for found in column),
            column[0].start(group),
            tuple(found[group if len(letters) > 1 else 0].strip("_") for found in column),
        )
        for column in _matches(rest, pattern, most)
        for group, axis in enumerate(letters, 1)
    ]


def _lengths(rest: list[str]) -> list[Part]:
    """The first length that varies is the depth, unless it is a wavelength or a dose."""
    parts: list[Part] = []
    for column in _matches(rest, LENGTH, None):
        sizes = [float(f[1].replace(",", ".")) * (micrometres(1, f[2]) or 1) for f in column]
        first, depths = column[0], tuple(round(size, 9) for size in sizes)
        label = first.string[: first.start()].rstrip(" _=").lower()[-1:]
        text = tuple(found[0] for found in column)
        part = Part(UNKNOWN, tuple(map(str, depths)), first.start(), text)
        if first[2] in MOLAR:
            parts.append(replace(part, axis="P", values=text))
        elif first[2] == "nm" and label != "z" and 0.34 <= min(depths) <= max(depths) <= 0.9:
            parts.append(replace(part, axis="C", values=text))
        elif len(set(depths)) > 1:
            taken = any(other.depths for other in parts)
            parts.append(part if taken else replace(part, axis="Z", depths=depths))
    return parts


def _columns(texts: Sequence[str], cut: int, start: int) -> Iterator[tuple[Sequence[str], int]]:
    if cut == len(CUTS) or len(set(texts)) == 1:
        yield texts, start
        return
    pieces = [[found[0] for found in CUTS[cut].finditer(text)] for text in texts]
    starts = [found.start() for found in CUTS[cut].finditer(texts[0])]
    for i, column in enumerate(zip_longest(*pieces, fillvalue="")):
        yield from _columns(
            column, cut + 1, start + (starts[i] if i < len(starts) else len(texts[0]))
        )


def _are_dyes(values: Sequence[str]) -> bool:
    kinds = set(values)
    named = len(kinds) <= 8 and any(DYE.fullmatch(kind) for kind in kinds)
    return named or kinds <= LASERS or kinds == {*"RGB"}


def _independent(parts: list[Part]) -> list[Part]:
    """Without the doubtful parts that only follow the others, as a time stamp follows a counter."""
    kept = [part for part in parts if part.axis in "PTCZ"]
    doubtful = [part for part in parts if part not in kept]
    for part in sorted(doubtful, key=lambda part: -len(set(part.values))):
        if _count([*kept, part]) > _count(kept):
            kept.append(part)
    return sorted(kept, key=lambda part: part.start)


def _count(parts: list[Part]) -> int:
    """How many combinations of these parts the names have."""
    return len(set(zip(*(part.values for part in parts), strict=True)))
