"""The planes' measurements, joined into the tables of a stack."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from natsort import natsorted, ns

from .flags import NO_TISSUE
from .intensities import column_names, ratio
from .morphometry import PlaneMeasures
from .positive import check_threshold, is_positive, values_of
from .regions import RegionOnPlane
from .settings import MeasureSettings
from .solids import MeasuredSolids
from .summary import density_name, summarise

MANY_NUCLEI = 100_000


@dataclass(frozen=True, eq=False)
class Measurements:
    """The tables of a stack, as data frames. A column's name ends in its unit.

    Those of a time series begin with `time`, and have these rows for each time point.

    Attributes
    ----------
    planes
        A row for each plane.
    nuclei
        A row for each nucleus on each plane.
    summary
        One row for the whole stack.
    objects
        With `link=True`, a row for each nucleus in 3-D. Otherwise `None`.
    regions, region_planes
        With `regions`, a row for each region, and for each region on each plane. Otherwise `None`.
    """

    planes: pd.DataFrame
    nuclei: pd.DataFrame
    summary: pd.DataFrame
    objects: pd.DataFrame | None = None
    regions: pd.DataFrame | None = None
    region_planes: pd.DataFrame | None = None

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Those that are written, by the names of their files.

        The summary is `stack`, as a batch has a summary too. It is left out if all that it would
        add is a mean over depths.
        """
        tables = self._present()
        summary = tables.pop("summary")
        telling = {"time", "count_3d", "positive_share"} & set(summary)
        return tables | ({"stack": summary} if telling else {})

    def at_time(self, time: int, step: float | None) -> Self:
        """As those of one time point of a series, whose `step` is in seconds."""
        first = {"time": time} | ({"time_s": round(time * step, 9)} if step else {})
        return replace(
            self,
            **{
                name: pd.concat([pd.DataFrame(first, index=table.index), table], axis=1)
                for name, table in self._present().items()
            },
        )

    @classmethod
    def joined(cls, parts: Sequence[Measurements]) -> Self:
        """The time points of a series, one below the other."""
        tables = [part._present() for part in parts]
        return cls(
            **{
                name: pd.concat([own[name] for own in tables], ignore_index=True)
                for name in tables[0]
            }
        )

    def _present(self) -> dict[str, pd.DataFrame]:
        tables = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: table for name, table in tables.items() if table is not None}


class Groups(NamedTuple):
    """A table whose rows each stand for some nuclei: those of a plane, or of a region on one."""

    table: pd.DataFrame
    row: np.ndarray
    member: np.ndarray
    """Nucleus `member[i]` is one of those of `row[i]`."""

    def count(self, which: np.ndarray) -> pd.Series:
        """Blank for a plane that could not be read."""
        counts = np.bincount(self.row[which[self.member]], minlength=len(self.table))
        return pd.Series(counts, dtype="Int64").mask(self.table["count"].isna())

    def mean(self, values: pd.Series | np.ndarray, which: np.ndarray | bool = True) -> np.ndarray:
        values = np.asarray(values, float)
        known = (np.isfinite(values) & which)[self.member]
        rows, size = self.row[known], len(self.table)
        sums = np.bincount(rows, values[self.member[known]], size)
        return ratio(sums, np.bincount(rows, minlength=size))

    def adding(self, columns: Mapping[str, object]) -> Groups:
        return self._replace(table=_beside(self.table, columns))


@dataclass(frozen=True, eq=False)
class Tally:
    """All that is measured of a stack. A threshold makes `Measurements` of it, in no time."""

    nuclei: pd.DataFrame
    planes: Groups
    regions: Groups | None = None
    objects: pd.DataFrame | None = None
    central: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    """For each slice, whether it is the one at which its 3-D nucleus is counted."""

    @classmethod
    def of(
        cls,
        nuclei: pd.DataFrame,
        planes: pd.DataFrame,
        channels: Sequence[str],
        regions: Mapping[int, Sequence[RegionOnPlane]] | None,
        pixel_area: float,
        solids: MeasuredSolids | None,
    ) -> Self:
        """`regions` are by plane. With `solids`, the nuclei have the column `object`."""
        rows = np.searchsorted(planes["plane"], nuclei["plane"])
        by_plane, by_region = Groups(planes, rows, np.arange(len(nuclei))), None
        if regions is not None:
            by_region = _by_region(regions, nuclei, planes, pixel_area)
            nuclei = _beside(nuclei, {"region": _smallest_region(by_region, len(nuclei))})
        measured = [name for channel in channels for name in column_names(channel)]
        near = column(nuclei, "nearest_neighbour")
        means = {f"mean_{near}": near} | {name: name for name in measured}
        tally = cls(nuclei, by_plane, by_region)._adding(
            lambda groups: {to: groups.mean(nuclei[of]) for to, of in means.items()}
        )
        return tally if solids is None else tally._with_solids(solids, measured)

    def marked(self, settings: MeasureSettings) -> Measurements:
        check_threshold(settings)
        tally = self
        if settings.positive:
            values = values_of(settings.positive, self.nuclei, self.objects)
            tally = self._with_positive(is_positive(values, settings))
        planes = tally.planes.table
        found = Measurements(planes, tally.nuclei, pd.DataFrame([summarise(planes)]), tally.objects)
        if tally.regions is None:
            return found
        return replace(
            found, regions=_pooled(tally.regions.table), region_planes=tally.regions.table
        )

    def _adding(self, columns: Callable[[Groups], Mapping[str, object]]) -> Self:
        """With more columns for the planes, and the same for the regions."""
        regions = self.regions and self.regions.adding(columns(self.regions))
        return replace(self, planes=self.planes.adding(columns(self.planes)), regions=regions)

    def _with_solids(self, solids: MeasuredSolids, channels: Sequence[str]) -> Self:
        nuclei, objects = self.nuclei, solids.table
        slices = objects.iloc[np.searchsorted(objects["object"], nuclei["object"])]
        apart = np.abs(nuclei["depth_um"] - slices["depth_um"].to_numpy()).round(9)
        middle = apart.groupby(nuclei["object"]).idxmin().to_numpy(int)
        central = np.isin(np.arange(len(nuclei)), middle)
        if self.regions is not None:
            objects = objects.assign(region=nuclei["region"].array[middle])
        return replace(self, objects=objects, central=central)._adding(
            lambda groups: _in_3d(groups, slices, central, solids.thickness, channels)
        )

    def _with_positive(self, positive: pd.arrays.BooleanArray) -> Self:
        """The slices of a 3-D nucleus are positive if it is."""
        objects, counted = self.objects, {"": np.ones(len(self.nuclei), bool)}
        if objects is not None:
            objects, counted["_3d"] = objects.assign(positive=positive), self.central
            positive = positive[np.searchsorted(objects["object"], self.nuclei["object"])]
        tally = replace(self, nuclei=_beside(self.nuclei, {"positive": positive}), objects=objects)
        return tally._adding(lambda groups: _shares(groups, positive, counted))


def planes_table(
    measures: Mapping[int, PlaneMeasures], depths: list[float], unit: str
) -> pd.DataFrame:
    rows = [
        {"plane": z, f"depth_{unit}": depths[z]} | measures[z].summary for z in sorted(measures)
    ]
    return pd.DataFrame(rows).astype(dict.fromkeys(("count", "on_edge", "corrected"), "Int64"))


def nuclei_table(
    measures: Mapping[int, PlaneMeasures], depths: list[float], unit: str, channels: Sequence[str]
) -> pd.DataFrame:
    parts = [measures[z].nuclei for z in sorted(measures)]
    plane = np.repeat(sorted(measures), [len(part["label"]) for part in parts])
    # A plane that could not be read has no channels, and no nuclei either.
    names = dict.fromkeys([*parts[0], *(n for channel in channels for n in column_names(channel))])
    columns = {"plane": plane, f"depth_{unit}": np.take(depths, plane)}
    for name in names:
        own = [part.get(name, np.zeros(0)) for part in parts]
        columns[name] = own[0] if len(own) == 1 else np.concatenate(own)
    # A slide's columns may take half a gigabyte, so are not copied.
    return pd.DataFrame(columns, copy=len(parts) > 1 or len(plane) < MANY_NUCLEI)


def column(table: pd.DataFrame, quantity: str) -> str:
    """The name of a quantity's column, whatever its unit: "depth" gives "depth_um", say."""
    return next(name for name in table if name == quantity or name.startswith(f"{quantity}_"))


def _beside(table: pd.DataFrame, columns: Mapping[str, object]) -> pd.DataFrame:
    """As `assign`, which warns of a table of many separate columns."""
    return pd.concat([table, pd.DataFrame(dict(columns), index=table.index)], axis=1)


def _by_region(
    regions: Mapping[int, Sequence[RegionOnPlane]],
    nuclei: pd.DataFrame,
    planes: pd.DataFrame,
    pixel_area: float,
) -> Groups:
    found = [(z, region) for z in sorted(regions) for region in regions[z]]
    found = natsorted(found, key=lambda pair: pair[1].name, alg=ns.IGNORECASE)
    own = planes.set_index("plane").loc[[z for z, _ in found]].reset_index()
    firsts = np.searchsorted(nuclei["plane"], own["plane"])
    members = [first + region.members for first, (_, region) in zip(firsts, found, strict=True)]
    rows = np.repeat(np.arange(len(found)), [len(each) for each in members])
    groups = Groups(own, rows, np.concatenate([np.zeros(0, int), *members]))

    sizes = [(region.area, region.field_area, region.nuclear_area) for _, region in found]
    area, in_field, nuclear = np.reshape(sizes, (-1, 3)).T * pixel_area
    flag = own["flag"].mask((own["flag"] == "") & (in_field <= nuclear), NO_TISSUE)
    usable, count = (flag == "").to_numpy(), groups.count(np.ones(len(nuclei), bool))
    size, depth = column(nuclei, "area"), column(planes, "depth")
    unit, on_edge = size.removeprefix("area_"), nuclei["on_edge"].to_numpy()
    columns = {
        "region": [region.name for _, region in found],
        "plane": own["plane"],
        depth: own[depth],
        "count": count,
        "ncr": ratio(nuclear, (in_field - nuclear) * usable),
        "flag": flag,
        density_name(unit): ratio(count.to_numpy(float, na_value=np.nan) * 1e6, in_field * usable),
        f"region_area_{unit}": area,
        f"field_area_{unit}": np.where(count.isna(), np.nan, in_field),
        f"nuclear_area_{unit}": np.where(count.isna(), np.nan, nuclear),
        f"mean_{size}": groups.mean(nuclei[size], ~on_edge),
        "on_edge": groups.count(on_edge),
    }
    return groups._replace(table=pd.DataFrame(columns))


def _smallest_region(regions: Groups, count: int) -> pd.api.extensions.ExtensionArray:
    """For each nucleus, since one region may lie in another."""
    table, rows = regions.table, np.full(count, -1)
    order = np.argsort(table[column(table, "region_area")].to_numpy()[regions.row], kind="stable")
    members, first = np.unique(regions.member[order], return_index=True)
    rows[members] = regions.row[order][first]
    return table["region"].convert_dtypes().array.take(rows, allow_fill=True)


def _in_3d(
    groups: Groups,
    slices: pd.DataFrame,
    central: np.ndarray,
    thickness: np.ndarray,
    channels: Sequence[str],
) -> dict[str, object]:
    """`slices` has, for each slice, the row of its 3-D nucleus."""
    table, cut = groups.table, slices["on_edge"].to_numpy()
    return {
        "count_3d": groups.count(central),
        "on_edge_3d": groups.count(central & cut),
        "field_volume_um3": table["field_area_um2"] * thickness[table["plane"].to_numpy(int)],
        **{
            f"mean_{n}": groups.mean(slices[n], central & ~cut)
            for n in ("volume_um3", "sphericity")
        },
        "mean_nearest_neighbour_3d_um": groups.mean(slices["nearest_neighbour_um"], central),
        **{f"{name}_3d": groups.mean(slices[name], central) for name in channels},
    }


def _shares(
    groups: Groups, positive: pd.arrays.BooleanArray, counted: Mapping[str, np.ndarray]
) -> dict[str, object]:
    """`counted` has the slices that count, by the ending of their columns."""
    columns: dict[str, object] = {}
    for ending, which in counted.items():
        yes, no = (each.to_numpy(bool, na_value=False) & which for each in (positive, ~positive))
        columns[f"positive{ending}"] = groups.count(yes)
        columns[f"negative{ending}"] = groups.count(no)
        columns[f"positive_share{ending}"] = groups.mean(yes, yes | no)
    return columns


def _pooled(region_planes: pd.DataFrame) -> pd.DataFrame:
    by_region = region_planes.groupby("region", sort=False)
    rows = [{"region": name} | summarise(own) for name, own in by_region]
    return pd.DataFrame(rows, columns=None if rows else ["region", *summarise(region_planes)])
