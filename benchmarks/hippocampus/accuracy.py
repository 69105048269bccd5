"""Agreement of the default method with the model-labelled references.

    python -m benchmarks.hippocampus.accuracy [PART...] [--overlays DIR] [--shipped]

The parts are scores, refusals, steadiness, changes and retraining. Each section is segmented with
the networks of the fold that left out its source, and nothing is set. With `--shipped`, the shipped
networks are used, which have learned from most of these sections.
"""

import argparse
import dataclasses
import functools
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from napari_nucseg.files.pictures import write_overlay
from napari_nucseg.hippocampus import (
    Hippocampus,
    HippocampusModel,
    layer_scores,
    segment_hippocampus,
    train_hippocampus,
)
from napari_nucseg.hippocampus.model import shipped_model
from napari_nucseg.hippocampus.results import outlines_by_colour
from napari_nucseg.hippocampus.scores import points_on_layer
from napari_nucseg.hippocampus.steps.cuts import level_of
from tools.hippocampus.models import model_of_fold
from tools.hippocampus.sections import FOLDS, RealSection, real_sections

from .inputs import SLIGHT, STRONG, without_hippocampus

DICE = ["dice_sp", "dice_sg"]


def group_of(section: RealSection) -> str:
    if section.plane is None:
        return "negative"
    if section.subfields_path:
        return "Allen plates"
    if section.source == "brainmaps":
        return "thumbnails"
    if section.layers_path:
        return "crops" if section.source == "crops" else f"labelled {section.plane}"
    return "unlabelled"


@dataclasses.dataclass(frozen=True)
class Benchmark:
    overlays: Path | None
    shipped: bool

    def model(self, fold: str) -> HippocampusModel:
        return shipped_model() if self.shipped else model_of_fold(fold)

    @functools.cached_property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(map(self._row, real_sections()))

    def _row(self, section: RealSection) -> dict:
        image, reference = section.image(), section.layers()
        result = segment_hippocampus(image, model=self.model(section.fold))
        row = {"name": section.name, "source": section.source, "group": group_of(section)}
        row |= {"found": result.found, "confidence": result.confidence, "number": section.number}
        if result.found:
            row["right plane"] = result.plane == section.plane
            row["level error"] = abs(result.level - level_of("coronal", section.number))
        if reference is not None:
            row |= layer_scores(result.labels, reference)
            lines = result.localization.lines if result.localization else ()
            row["good"] = points_on_layer(lines, reference, 25 / section.pixel_size) >= 0.9
            row["far"] = _share_far(result, reference, section.pixel_size)
        if (subfields := section.subfields()) is not None:
            both = np.isin(subfields, (1, 2, 3)) & (result.labels == 1)
            row |= {
                "sp pixels": both.sum(),
                "right field": (result.subfields == subfields)[both].sum(),
            }
        if self.overlays:
            outlines = outlines_by_colour(result.labels, result.subfields)
            write_overlay(image, outlines, self.overlays / f"{row['group']} {section.name}.png")
        return row

    def scores(self) -> None:
        table = self.table
        labelled = table[table["group"].str.match("labelled|crops")]
        print(labelled[["name", "group", "confidence", "tp", "fp", *DICE, "far"]].to_string())
        how = {
            "found": ["count", "sum"],
            "good": "sum",
            "right plane": "sum",
            "confidence": ["min", "max"],
        }
        how |= dict.fromkeys(["tp", "fp", *DICE], "mean") | {"far": ["median", "max"]}
        print(table.groupby("group").agg(how).to_string())
        plates = table[(table["group"] == "Allen plates") & table["number"].between(264, 344)]
        share = plates["right field"].sum() / plates["sp pixels"].sum()
        print(f"The right CA field on plates 66 to 86: {share:.3f}")
        print(
            "Median error of the level, mm:",
            table.groupby("source")["level error"].median().dropna(),
        )
        found = labelled[labelled["found"]]
        dice = found[DICE].mean(axis=1)
        print(f"Confidence against Dice: Spearman {found['confidence'].corr(dice, 'spearman'):.2f}")
        print(
            dice.groupby(pd.cut(found["confidence"], (0, 0.8, 0.9, 1))).agg(
                ["count", "mean", "min"]
            )
        )

    def refusals(self) -> None:
        rows = []
        for kind, image in without_hippocampus():
            result = segment_hippocampus(image, model=self.model(FOLDS[0]))
            rows.append({"kind": kind, "found": result.found, "confidence": result.confidence})
        how = {"found": ["count", "sum"], "confidence": "max"}
        print(pd.DataFrame(rows).groupby("kind").agg(how))

    def steadiness(self) -> None:
        """Thumbnails are left out: they are coarser than the method is meant for as they are."""
        changed, count = [], 0
        for section, row in zip(real_sections(), self.table.to_dict("records"), strict=True):
            for name, change in SLIGHT.items() if row["group"] != "thumbnails" else ():
                image, count = change(section.image(), False), count + 1
                result = segment_hippocampus(image, model=self.model(section.fold))
                if result.found != row["found"]:
                    changed.append((section.name, name, row["confidence"], result.confidence))
        print(pd.DataFrame(changed, columns=["name", "change", "before", "after"]))
        print(f"{len(changed)} of {count} verdicts change.")

    def changes(self) -> None:
        rows = []
        for section in (one for one in real_sections() if group_of(one) == "labelled coronal"):
            for name, change in STRONG.items():
                result = segment_hippocampus(
                    change(section.image(), False), model=self.model(section.fold)
                )
                scores = layer_scores(result.labels, change(section.layers(), True))
                rows.append({"change": name, "found": result.found} | scores)
        print(pd.DataFrame(rows).groupby("change", sort=False).mean())

    def retraining(self) -> None:
        """From every other section of a source that was left out, up to three; on the others."""
        rows = []
        for source, fold in (("abba", "a"), ("justinas", "b"), ("crops", "a"), ("ara", "a")):
            own = [one for one in real_sections() if (one.source, one.fold) == (source, fold)]
            own = [one for one in own if one.layers() is not None]
            taught = own[1::2][:3] if len(own) > 5 else own[:3]
            start = time.process_time()
            images, labels = [one.image() for one in taught], [one.layers() for one in taught]
            training = train_hippocampus(images, labels, model=self.model(fold))
            seconds = time.process_time() - start
            for section in (one for one in own if one not in taught):
                for name, model in (("before", self.model(fold)), ("after", training.model)):
                    found = segment_hippocampus(section.image(), model=model).labels
                    scores = layer_scores(found, section.layers())
                    rows.append({"source": source, "model": name, "seconds": seconds} | scores)
        print(
            pd.DataFrame(rows).groupby(["source", "model"], sort=False)[[*DICE, "seconds"]].mean()
        )


def _share_far(result: Hippocampus, reference: np.ndarray, pixel_size: float) -> float:
    """Of what was labelled, the share that is over 100 µm from any layer of the reference."""
    away = cv2.distanceTransform((reference == 0).view(np.uint8), cv2.DIST_L2, 5) * pixel_size
    return float(np.mean(away[result.labels > 0] > 100)) if result.found else 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["scores", "refusals", "steadiness", "changes", "retraining"]
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--overlays", type=Path)
    parser.add_argument("--shipped", action="store_true")
    options = parser.parse_args()
    pd.set_option("display.precision", 3, "display.max_rows", None, "display.width", 200)
    if options.overlays:
        options.overlays.mkdir(parents=True, exist_ok=True)
    benchmark = Benchmark(options.overlays, options.shipped)
    for name in options.parts:
        print(f"\n== {name}", flush=True)
        getattr(benchmark, name)()


if __name__ == "__main__":
    main()
