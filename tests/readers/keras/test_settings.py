"""Each setting is followed, harmless or unknown. tests/frameworks/test_keras_settings.py asks Keras itself."""

import json
import zipfile

import pytest

import rfreport
from rfreport.readers.keras.layers import LAYERS, WITH_SETTING
from rfreport.readers.keras.settings import LAYER_SETTINGS
from tests.readers.helpers import conv, functional, image, layer, nested, rows, saved, sequential, unknown


def called(entry, version=3, **kwargs):
    """A model of one layer, whose call has these keyword arguments."""
    model = functional(image(9, 10, 3), entry | {"calls": ["image"]}, version=version)
    node = model["config"]["layers"][1]["inbound_nodes"][0]
    (node["kwargs"] if version == 3 else node[0][3]).update(kwargs)
    return model


def test_every_layer_has_its_settings():
    assert LAYERS.keys() | WITH_SETTING.keys() == LAYER_SETTINGS.keys()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (called(conv("x", shift=0)), "`shift`"),
        (called(conv("x"), causal=True), "`causal`"),
        (called(conv("x", dtype={"config": {"mode": "sparse"}})), "`sparse`"),
        (called(layer("TimeDistributed", "x", layer=layer("Dense", "d", units=2), every=2)), "`every`"),
        (called(nested(sequential(conv("c"), name="x")), initial_state=1), "`initial_state`"),
        (called(layer("BatchNormalization", "x", virtual_batch_size=2)), "`virtual_batch_size`"),
        (called(layer("RandomZoom", "x"), training=True), "`training=True`"),
        (called(layer("Softmax", "x", axis=None)), "every axis"),
        (
            sequential(image(9, 9, 1), conv("c"), layer("TFOpLambda", "x", function="compat.v1.nn.softmax", dim=1)),
            "over positions",
        ),
        (called(layer("TFOpLambda", "x", function="sparse.softmax"), 2), "sparse.softmax"),
        (called(layer("TFOpLambda", "x", function="nn.max_pool"), 2, ksize=[1, 1, 1, 3]), "the channels"),
        (sequential(image(9, 9, 1), layer("Rescaling", "x", scale=[1.0, 2.0, 3.0])), "broadcast"),
    ],
)
def test_what_is_not_followed_is_unknown(tmp_path, model, cause):
    assert cause in unknown(saved(tmp_path, model))["x"]


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    ("training", "trainable", "is_global"), [(True, True, True), (True, False, False), (False, True, False)]
)
def test_statistics_of_the_batch_are_global_context(tmp_path, version, training, trainable, is_global):
    norm = layer("BatchNormalization", "x", trainable=trainable)
    for entry in (norm, nested(sequential(norm, name="inner"))):
        assert rows(saved(tmp_path, called(entry, version, training=training)))["x"]["global_context"] == is_global


def test_older_keras_marks_every_augmentation_as_training(tmp_path):
    with zipfile.ZipFile(tmp_path / "old.keras", "w") as archive:
        archive.writestr("metadata.json", json.dumps({"keras_version": "3.8.0"}))
        archive.writestr("config.json", json.dumps(called(layer("RandomFlip", "x"), training=True)))
    assert rows(tmp_path / "old.keras")["x"]["rf"] == (1, 1)


def test_lora_adds_its_matrices_also_after_an_override(tmp_path, write):
    path = saved(tmp_path, called(conv("x", lora_rank=2, lora_alpha=4)))
    assert rows(path)["x"]["params"] == 112 + 27 * 2 + 2 * 4
    wider = write("wider.yaml", "model: model.json\noverride: {x: {channels: 5}}")
    assert rows(wider)["x"]["params"] == 140 + 27 * 2 + 2 * 5


@pytest.mark.parametrize(
    ("arguments", "out"),
    [
        ({"ksize": [1, 3, 2, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}, (5, 5)),
        ({"ksize": 3, "strides": None, "padding": "VALID"}, (7, 8)),
        ({"ksize": [2, 2], "strides": 1, "padding": [[0, 0], [1, 1], [0, 1], [0, 0]]}, (10, 10)),
    ],
)
def test_tensorflows_pooling(tmp_path, arguments, out):
    model = called(layer("TFOpLambda", "x", function="nn.max_pool2d"), 2, **arguments)
    assert rows(saved(tmp_path, model))["x"]["out"] == out


def test_two_shared_layers_of_one_name_stay_two(tmp_path):
    holders = [sequential(conv("c") | {"shared_object_id": mark}, name=f"m{n}") for n, mark in enumerate((1, 1, 2, 2))]
    assert rfreport.analyze(saved(tmp_path, sequential(image(12, 12, 4), *holders))).trace.params == 2 * 148


def test_the_options_tell_merges_apart(tmp_path):
    kinds = ("Add", "Subtract", "Average", "Maximum", "Minimum")
    merges = [layer(kind, kind, "image image") for kind in kinds]
    table = rows(saved(tmp_path, functional(image(4, 4, 1), *merges, outputs=" ".join(kinds))))
    assert len({row["options"] for row in table.values()}) == len(kinds)


def test_the_options_tell_global_poolings_apart(tmp_path):
    kinds = ("GlobalAveragePooling2D", "GlobalMaxPooling2D")
    assert [rows(saved(tmp_path, called(layer(kind, "x"))))["x"]["options"] for kind in kinds] == [
        "mode=avg",
        "mode=max",
    ]
