"""The experiments of Mesejo et al. 2012, with `method="paper"`.

python -m benchmarks.hippocampus.paper [table1 classifiers shortened]
"""

import dataclasses
import sys
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import wilcoxon
from sklearn import ensemble, naive_bayes, neighbors, neural_network, svm, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from napari_nucseg import hippocampus
from napari_nucseg.hippocampus import HippocampusSettings, Section, layer_scores
from napari_nucseg.hippocampus.steps.paper.forest import FEATURES_PER_SPLIT, TREES
from tools.hippocampus.models import crop_samples, crops, paper_model_of_fold
from tools.hippocampus.sections import FOLDS

SEEDS = 5
CLASSIFIERS = {
    "naive Bayes": naive_bayes.GaussianNB(),
    "1-nearest neighbour": neighbors.KNeighborsClassifier(1),
    "decision tree": tree.DecisionTreeClassifier(random_state=0),
    "AdaBoost": ensemble.AdaBoostClassifier(random_state=0),
    "support vector machine": svm.SVC(),
    "multilayer perceptron": neural_network.MLPClassifier(early_stopping=True, random_state=0),
    "random forest": ensemble.RandomForestClassifier(
        TREES, max_features=FEATURES_PER_SPLIT, min_samples_leaf=2, random_state=0
    ),
}


def images() -> Iterator[tuple]:
    """Kind, name, image, reference and a model that has not seen the image."""
    for seed in range(15):
        yield "synthetic", seed, *hippocampus.synthetic_section(seed), None
    for crop in crops():
        yield "real", crop.name, crop.image(), crop.layers(), paper_model_of_fold(crop.fold)


def table1() -> None:
    """The best fit counts, however low its confidence: the paper has no "not found"."""
    rows = []
    for kind, name, image, reference, model in images():
        for seed in range(SEEDS):
            settings = HippocampusSettings(method="paper", plane="sagittal", seed=seed)
            start = time.process_time()
            section = Section.from_image(image)
            place = hippocampus.localize(section, settings, model)
            labels = hippocampus.segment_layers(section, place, settings, model)
            middle = time.process_time()
            expanded = hippocampus.expand_layers(section, place, labels, settings, model)
            times = middle - start, time.process_time() - middle
            for stage, found, seconds in zip(
                ("segmentation", "expansion"), (labels, expanded), times, strict=True
            ):
                scores = layer_scores(found, reference)
                rows.append((kind, stage, name, 100 * scores["tp"], 100 * scores["fp"], seconds))
    runs = pd.DataFrame(rows, columns=["images", "stage", "name", "TP", "FP", "seconds"])
    measures = ["TP", "FP", "seconds"]
    groups = runs.groupby(["images", "stage"], sort=False)[measures]
    medians = runs.groupby(["images", "stage", "name"], sort=False)[measures].median()
    mean_medians = medians.groupby(["images", "stage"], sort=False).mean()
    print(pd.concat({"mean": groups.mean(), "median": mean_medians, "sd": groups.std()}, axis=1))
    # Runs on one image are not independent, so the test pairs each image's medians.
    for kind in ("synthetic", "real"):
        for measure in ("TP", "FP"):
            pair = medians[measure][kind].unstack("stage")
            change = pair["expansion"] - pair["segmentation"]
            outcome = f"p = {wilcoxon(change).pvalue:.2g}" if change.any() else "no change"
            print(f"Wilcoxon, {kind}, {measure}: {outcome}")


def classifiers() -> None:
    """Trained as the shipped forest is, and tested on the crops that each fold leaves out."""
    random = np.random.default_rng(1)
    rows = []
    for fold in FOLDS:
        left_out = [crop for crop in crops() if crop.fold == fold]
        model = paper_model_of_fold(fold)
        tests = {
            name: [crop_samples(crop, random, 200, share) for crop in left_out]
            for name, share in (("anywhere", 0), ("within 130 µm", 1))
        }
        for name, classifier in CLASSIFIERS.items():
            fitted = make_pipeline(StandardScaler(), classifier).fit(model.features, model.inside)
            for outside, samples in tests.items():
                for features, inside in samples:
                    said = fitted.predict(features)
                    rows.append((name, outside, np.mean(said == inside), said[~inside].mean()))
    table = pd.DataFrame(rows, columns=["classifier", "outside", "accuracy", "false positives"])
    print(100 * table.groupby(["classifier", "outside"], sort=False).mean().unstack())


def shortened() -> None:
    """Keep only the middle half of each fitted line, and let expansion find the rest."""
    rows = []
    for kind, _, image, reference, model in images():
        section = Section.from_image(image)
        for method in ("paper", "adaptive"):
            settings = HippocampusSettings(method=method, plane="sagittal")
            whole = hippocampus.localize(section, settings, model)
            lines = tuple(line.resampled(40)[10:30] for line in whole.lines)
            short = dataclasses.replace(whole, lines=lines)
            for case, place, expand in [
                ("cut short", short, False),
                ("cut short, expanded", short, True),
                ("whole model", whole, False),
                ("whole model, expanded", whole, True),
            ]:
                labels = hippocampus.segment_layers(section, place, settings, model, expand=expand)
                scores = layer_scores(labels, reference)
                rows.append((kind, method, case, 100 * scores["tp"], 100 * scores["fp"]))
    table = pd.DataFrame(rows, columns=["images", "method", "case", "TP", "FP"])
    print(table.groupby(["images", "method", "case"], sort=False).mean())


if __name__ == "__main__":
    pd.set_option("display.precision", 2, "display.max_columns", None, "display.width", 200)
    for part in (table1, classifiers, shortened):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            print(f"\n== {part.__name__}")
            part()
