"""What a batch makes of a stack of nuclei, and of many."""

import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import ClassVar, Self, cast

import pandas as pd

from ..errors import NucsegError
from ..files.text import printable
from ..image.image import Image
from ..image.regions import regions_file
from ..jobs import Note, Result, Summary, Value, Values
from ..labels.analysis import Analysis
from ..labels.checksums import file_checksum
from ..labels.sketches import sketched_regions
from ..measure.pooling import pooled_by_depth
from ..measure.settings import DepthSettings, MeasureSettings, ReportSettings
from ..measure.summary import summarise
from ..models.model import Model
from ..progress import Progress, unwatched
from .assay import Assay, PlaneResult
from .calibration import CALIBRATION, settings_from
from .glass import is_slide
from .measuring import Labelled, plane_to_measure
from .method import NucleiMethod, overrule
from .model import NucleiModel
from .results import StackResult, inferred_settings, write_results, write_time_plot
from .review.ranking import stacks_to_review
from .settings import INFERRED, NucleiSettings
from .slides import slide_result

DEPTH = tuple(DepthSettings.descriptions())


@dataclass(frozen=True, eq=False)
class NucleiReporter:
    """See `Reporter`."""

    table: ClassVar[str] = "planes.csv"
    summary: ClassVar[str] = "summary"
    own_settings: ClassVar[tuple[str, ...]] = (*CALIBRATION, *DEPTH, *ReportSettings.descriptions())
    inferable: ClassVar[tuple[str, ...]] = INFERRED

    method: NucleiMethod
    depth: DepthSettings
    assay: Assay
    """With an analysis's own regions. Those of `extras` are read where the results are written."""
    extras: ReportSettings
    saved: Labelled | None = None
    """The labels of an analysis, with their corrections."""

    @classmethod
    def for_image(cls, image: Image, stored: Values, given: Values, model: Model | None) -> Self:
        settings, depth = settings_from(image, stored, given)
        method = NucleiMethod(image, settings, cast(NucleiModel | None, model)).with_depth(depth)
        assay = Assay(MeasureSettings().overruled(stored).overruled(given))
        return cls(method, depth, assay, _extras(stored, given))

    @classmethod
    def for_analysis(
        cls, analysis: Analysis[NucleiMethod], stored: Values, given: Values, model: Model | None
    ) -> Self:
        method = analysis.method
        own, default = analysis.depth.to_dict(), DepthSettings().to_dict()
        unset = {name for name in DEPTH if own[name] == default[name]}
        unset -= {"z_step"} if method.image.depths else set()
        unset |= set() if method.settings.pixel_size else {"pixel_size"}
        changes = {name: stored[name] for name in unset if name in stored} | dict(given)
        overrule(analysis, NucleiSettings.among(changes), cast(NucleiModel | None, model))
        analysis.depth = analysis.depth.replace(**DepthSettings.among(changes))
        if analysis.measure == MeasureSettings():
            analysis.measure = analysis.measure.overruled(stored)
        analysis.measure = analysis.measure.overruled(given)
        saved = Labelled.from_analysis(analysis)
        assay = saved.assay
        if analysis.regions:
            assay = replace(assay, regions=sketched_regions(analysis.regions, method.image.time))
            stored = {**stored, "regions": None}
        return cls(analysis.method, analysis.depth, assay, _extras(stored, given), saved)

    @property
    def settings(self) -> Values:
        # Left out while unset, so that results from before there were such settings still stand.
        more = self.assay.settings.to_dict() | self.extras.to_dict() | {"regions": self._regions()}
        # In 3-D another network draws the outlines, so such stacks are pooled apart.
        more["in_3d"] = self.method.linked
        more = {
            name: value for name, value in more.items() if value is not None and value is not False
        }
        return self.method.settings.to_dict() | self.depth.to_dict() | more

    def inferred(self) -> Values:
        return inferred_settings(self.method)

    @property
    def is_slide(self) -> bool:
        return is_slide(self.method.image)

    def report(self, z: int, progress: Progress = unwatched) -> PlaneResult:
        if self.is_slide:
            plane = plane_to_measure(self.saved.store, z) if self.saved else None
            return slide_result(self.method, self.assay, progress, plane)
        if self.saved:
            return self.saved.result(z)
        picture = self.method.picture(z)  # Read once, and kept in no cache.
        return self.assay.plane(self.method, z, picture, self.method.labels_of(picture, z))

    def failed(self, z: int, error: NucsegError) -> PlaneResult:
        return PlaneResult.unreadable(self.method)

    def write(self, folder: Path, planes: Iterable[PlaneResult]) -> None:
        assay = self.assay.in_regions(self.extras.regions, self.method.image)
        write_results(folder, [StackResult.of(planes, self.method, self.depth, assay)], self.extras)

    def _regions(self) -> Value:
        """A checksum of their file, so that regions that were drawn again are measured again."""
        if self.extras.regions is None:
            return None
        path = regions_file(Path(self.extras.regions), self.method.image)
        files = sorted(each for each in [path, *path.rglob("*")] if each.is_file())
        return " ".join(file_checksum(each)[:12] for each in files)

    @classmethod
    def summarise(cls, results: Sequence[Result], note: Note) -> Summary:
        # Time points and channels of one stack are no replicates, so get columns to part them by.
        parts = ["time"] * any(result.source.time is not None for result in results)
        # The nuclei may well be in another channel of another file. Its folder may have moved.
        channels = {(r.source.path.name, r.source.channel or 0) for r in results}
        parts += ["channel"] * (len(channels) > len({name for name, _ in channels}))
        tables = [(_about(result, parts), _planes(result)) for result in results]
        planes = pd.concat([_beside(*pair) for pair in tables], ignore_index=True)
        stacks = pd.DataFrame([about | _first(own) | summarise(own) for about, own in tables])
        _note_fields(planes, note)
        return {
            cls.summary: planes,
            f"{cls.summary}_by_depth": pooled_by_depth(planes),
            f"{cls.summary}_by_stack": stacks,
            f"{cls.summary}_to_review": stacks_to_review(tables),
            **_by_region(results, parts, note),
            **_in_time(results, stacks),
        }


def _by_region(results: Sequence[Result], parts: list[str], note: Note) -> Summary:
    tables, lost = [], []
    for result in results:
        path = result.folder / "regions.csv"
        if path.exists():
            try:
                table = pd.read_csv(path, converters={"region": str}, encoding="utf-8-sig")
                own = table[["region", *table.columns.drop(["region", "time"], "ignore")]]
            except OSError, ValueError, KeyError:
                lost.append(result.name)
            else:
                tables.append(_beside(_about(result, parts), own))
    if lost:
        note("Not in the summary by region, as their regions.csv has been changed", *lost)
    return {"summary_by_region": pd.concat(tables, ignore_index=True)} if tables else {}


def _in_time(results: Sequence[Result], stacks: pd.DataFrame) -> Summary:
    """A plot, with a line for each series."""
    names = [re.sub(r"_time\d+", "", result.name) for result in results]
    series = stacks.assign(series=names)[[result.source.time is not None for result in results]]
    if not series["series"].duplicated().any():
        return {}
    return {"summary_in_time.png": partial(write_time_plot, series.sort_values("time"))}


def _extras(stored: Values, given: Values) -> ReportSettings:
    return ReportSettings.from_dict(ReportSettings.among({**stored, **given}))


def _note_fields(planes: pd.DataFrame, note: Note) -> None:
    """Name the stacks whose field is not that of most."""
    if "field" not in planes:  # Release 0.1.0 had no such column.
        return
    stacks = planes.query("flag == ''").groupby("field")["name"].unique()
    if len(stacks) > 1:
        odd, usual = sorted(stacks.index, key=lambda field: len(stacks[field]))
        note(
            f"To pool all stacks, set the field for all. Those whose NCR is of the {odd} are "
            f"pooled apart from those of the {usual}",
            *stacks[odd],
        )


def _planes(result: Result) -> pd.DataFrame:
    table = pd.read_csv(io.StringIO(result.table), dtype={"flag": "str"}).fillna({"flag": ""})
    return table.drop(columns="time", errors="ignore")


def _about(result: Result, parts: list[str]) -> dict[str, Value]:
    return {
        "name": result.name,
        "folder": printable(result.source.path.parent),
        "settings": result.settings,
        "hand_corrected": result.corrected,
        **{part: getattr(result.source, part) or 0 for part in parts},
    }


def _beside(about: Values, table: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([pd.DataFrame(about, index=table.index), table], axis=1)


def _first(planes: pd.DataFrame) -> dict[str, Value]:
    """What all the planes of a stack share."""
    shared = planes.filter(["time_s", "field"]).dropna()
    return {name: shared[name].iloc[0] for name in shared if len(shared)}
