"""What a batch makes of some sections, and of many sets of them."""

import io
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self, cast

import pandas as pd

from ..errors import NucsegError
from ..image.image import Image
from ..jobs import Note, Result, Values
from ..labels.analysis import Analysis
from ..labels.store import LabelStore
from ..models.model import Model
from .measuring import SectionReport, report_section
from .method import SectionMethod
from .model import HippocampusModel
from .results import write_section_results
from .series import Series, measure_series, measure_subfield_series
from .settings import OF_SERIES, OF_TABLES, HippocampusSettings
from .tables import read_rows


@dataclass(frozen=True, eq=False)
class SectionReporter:
    """See `Reporter`."""

    table: ClassVar[str] = "layers.csv"
    summary: ClassVar[str] = "hippocampus"
    own_settings: ClassVar[tuple[str, ...]] = ("pixel_size", *OF_TABLES)
    inferable: ClassVar[tuple[str, ...]] = ()

    method: SectionMethod
    stored_pixel_size: float | None = None
    """In µm, if some sections took it for want of their own."""
    saved: LabelStore[SectionMethod] | None = None
    """The labels of an analysis, with their corrections."""

    @classmethod
    def for_image(cls, image: Image, stored: Values, given: Values, model: Model | None) -> Self:
        settings = HippocampusSettings.from_dict({**stored, "pixel_size": None, **given})
        spare = _spare_pixel_size(image, settings, stored)
        if spare:
            image = image.with_pixel_sizes([size or spare for size in image.pixel_sizes])
        return cls(SectionMethod(image, settings, cast(HippocampusModel | None, model)), spare)

    @classmethod
    def for_analysis(
        cls, analysis: Analysis[SectionMethod], stored: Values, given: Values, model: Model | None
    ) -> Self:
        method = analysis.method
        settings = method.settings.replace(**given)
        if not any(method.image.pixel_sizes) and not settings.pixel_size:
            settings = settings.replace(pixel_size=stored.get("pixel_size"))
        unset = [name for name in OF_SERIES if getattr(settings, name) is None]
        settings = settings.replace(**{name: stored.get(name) for name in unset})
        if model or settings != method.settings:
            own = cast(HippocampusModel, model or method.model)
            analysis.store.method = method = method.with_settings(settings).with_model(own)
        return cls(method, saved=analysis.store)

    @property
    def settings(self) -> Values:
        settings = self.method.settings
        return settings.to_dict() | {"pixel_size": settings.pixel_size or self.stored_pixel_size}

    def inferred(self) -> Values:
        """Nothing: each section is judged by itself."""
        return {}

    def report(self, z: int) -> SectionReport:
        return report_section(self.saved or LabelStore(self.method), z)

    def failed(self, z: int, error: NucsegError) -> SectionReport:
        return SectionReport.failed(self.method.image.names[z], error)

    def write(self, folder: Path, planes: Iterable[SectionReport]) -> None:
        write_section_results(folder, planes, self.method, self.stored_pixel_size)

    @classmethod
    def summarise(cls, results: Sequence[Result], note: Note) -> dict[str, pd.DataFrame]:
        """A section that two inputs share, as a folder does with a file in it, is listed once."""
        owners: dict[str, Result] = {}
        for result in sorted(results, key=lambda r: (not r.corrected, -len(r.checksums))):
            for checksum in filter(None, result.checksums):
                owners.setdefault(checksum, result)
        series = [set(r.checksums) - {""} for r in results if len(r.checksums) > 1]
        layers = {result.name: read_rows(io.StringIO(result.table)) for result in results}
        paths = {result.name: result.folder / "subfields.csv" for result in results}
        # Release 0.1.0 knew only the layers.
        subfields = {name: read_rows(path) for name, path in paths.items() if path.is_file()}
        tables = defaultdict[str, list[pd.DataFrame]](list)
        for result in results:
            shared = {z: c for z, c in enumerate(result.checksums) if c and owners[c] is not result}
            # A file that lies in a series which is there too is no second brain.
            own, first = set(result.checksums) - {""}, layers[result.name].iloc[0]
            is_series = "section_spacing_um" in first and not any(own < other for other in series)
            for name, read in ((cls.summary, layers), (f"{cls.summary}_subfields", subfields)):
                if (table := read.get(result.name)) is None:
                    continue
                tables[name].append(
                    _of(result, table[~table["plane"].isin(shared)] if shared else table)
                )
                elsewhere = {
                    z: read[owners[c].name].query(f"plane == {owners[c].checksums.index(c)}")
                    for z, c in shared.items()
                    if owners[c].corrected and owners[c].name in read
                }
                if is_series and (volumes := _series(table, elsewhere, first, read is layers)):
                    counted = replace(result, corrected=result.corrected or bool(elsewhere))
                    tables[f"{name}_volumes"].append(_of(counted, volumes.volumes))
        return {name: pd.concat(each, ignore_index=True) for name, each in tables.items()}


def _of(result: Result, table: pd.DataFrame) -> pd.DataFrame:
    about = {"folder": result.name, "hand_corrected": result.corrected}
    return pd.concat([pd.DataFrame(about, index=table.index), table], axis=1)


def _series(
    table: pd.DataFrame, corrected: Mapping[int, pd.DataFrame], cut: pd.Series, of_layers: bool
) -> Series | None:
    """Of one input. `corrected` has the rows of those planes that were corrected by themselves."""
    names = dict(zip(table["plane"], table["section"], strict=True))
    replaced = [rows.assign(plane=z, section=names[z]) for z, rows in corrected.items()]
    table = pd.concat([table[~table["plane"].isin(corrected)], *replaced], ignore_index=True)
    step = int(cut["number_step"]) if "number_step" in cut else None
    measure = measure_series if of_layers else measure_subfield_series
    return measure(table, float(cut["section_spacing_um"]), number_step=step)


def _spare_pixel_size(image: Image, settings: HippocampusSettings, stored: Values) -> float | None:
    needed = not settings.pixel_size and not all(image.pixel_sizes)
    return cast(float | None, stored.get("pixel_size")) if needed else None
