import numpy as np
import pytest
from scipy import ndimage
from sklearn.ensemble import RandomForestClassifier

from napari_nucseg import NucsegError
from napari_nucseg.files.models import model_from_bytes, model_to_bytes
from napari_nucseg.hippocampus import (
    HippocampusModel,
    HippocampusSettings,
    layer_scores,
    segment_hippocampus,
    synthetic_section,
    train_hippocampus,
)
from napari_nucseg.hippocampus.model import shipped_model
from napari_nucseg.hippocampus.steps.paper import forest


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr(forest, "TREES", 15)


def test_the_shipped_forest_is_the_papers_size():
    model = shipped_model()
    assert len(model.forest.roots) == 500 and model.features.shape[1] == 55


def test_the_plain_arrays_vote_as_scikit_learn_does():
    features, inside = shipped_model().features, shipped_model().inside
    theirs = RandomForestClassifier(15, max_features=7, min_samples_leaf=2, random_state=3)
    expected = theirs.fit(features[::4], inside[::4]).predict_proba(features[1::8])[:, 1]
    ours = forest.Forest.train(features[::4], inside[::4], seed=3)
    assert ours.probability(features[1::8]) == pytest.approx(expected, abs=1e-5)


def test_the_papers_forest_learns_what_the_user_painted(synthetic):
    image, labels = synthetic
    # Layers of a texture that the shipped forest has never seen: stripes.
    stripes = np.where(np.arange(len(image))[:, None, None] // 2 % 2, 255, 130)
    image = np.where(labels[..., None] > 0, stripes, image).astype(np.uint8)
    training = train_hippocampus([image], [labels], HippocampusSettings(method="paper"))
    assert training.before < 0.8 and training.after > 0.9
    assert len(training.model.inside) > len(shipped_model().inside)

    saved = model_from_bytes(model_to_bytes(training.model), "hippocampus")
    votes = [model.forest.probability(saved.features[::50]) for model in (saved, training.model)]
    assert np.array_equal(*votes)


def test_retraining_moves_the_outlines_to_where_the_user_draws_them(synthetic, found):
    def wider(labels):
        return ndimage.grey_dilation(labels, 5)

    image, labels = synthetic_section(3, pixel_size=4.2)
    training = train_hippocampus([image], [wider(labels)])
    model = model_from_bytes(model_to_bytes(training.model), "hippocampus")
    retrained = segment_hippocampus(synthetic[0], model=model)
    before, after = (layer_scores(one.labels, wider(synthetic[1])) for one in (found, retrained))
    assert training.after > training.before + 0.04
    assert all(after[name] > before[name] + 0.04 for name in ("dice_sp", "dice_sg"))


def test_three_sections_teach_it_a_source_that_it_has_not_seen(real):
    taught = [real(f"ara_plate{n}")[0] for n in (67, 70, 73)]
    tested, model = real("ara_plate69")
    images, labels = [one.image() for one in taught], [one.layers() for one in taught]
    before, after = (
        layer_scores(segment_hippocampus(tested.image(), model=one).labels, tested.layers())
        for one in (model, train_hippocampus(images, labels, model=model).model)
    )
    assert after["dice_sp"] + after["dice_sg"] > before["dice_sp"] + before["dice_sg"] + 0.01


def test_labels_that_contradict_each_other_change_nothing(synthetic, found):
    both = [ndimage.grey_dilation(found.labels, 4), ndimage.grey_erosion(found.labels, 4)]
    training = train_hippocampus([synthetic[0]] * 2, both)
    assert training.unchanged and training.model is shipped_model()


@pytest.mark.parametrize(("value", "message"), [(0, "no labelled layer"), (1, "in and beside")])
def test_training_needs_layers_and_surroundings(value, message):
    with pytest.raises(NucsegError, match=message):
        train_hippocampus([np.zeros((50, 60))], [np.full((50, 60), value)])


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("forest_skips", lambda array: array + 10**6),
        ("forest_features", lambda array: np.where(array == 3, 99, array).astype(np.uint8)),
        ("forest_values", lambda array: array[:-1]),
        ("forest_roots", lambda array: array.astype(float)),
        ("features", lambda array: array[:, :5]),
        ("finder", lambda array: array[:-9]),
        ("correction", lambda _: np.full((2, 12), np.nan)),
    ],
)
def test_a_damaged_model_is_refused(name, damage):
    arrays = shipped_model().to_arrays()
    with pytest.raises(NucsegError, match="damaged"):
        HippocampusModel.from_arrays(arrays | {name: damage(arrays.get(name))})
