"""The tables of settings against the installed signatures, and models with unusual arguments against Keras."""

import inspect
import re

import numpy as np
import pytest

import rfreport
from rfreport.readers.keras.functions import FUNCTIONS
from rfreport.readers.keras.settings import FUNCTION_SETTINGS, LAYER_SETTINGS, OF_SINGLE_VALUES, WRAPPER_SETTINGS
from tests.frameworks.test_keras import Kit, analyses

tf = pytest.importorskip("tensorflow")


@pytest.fixture(params=["keras", "tf_keras"])
def kit(request):
    return Kit(request.param)


def arguments(function):
    parameters = inspect.signature(function).parameters.values()
    return {it.name for it in parameters if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)} - {"self"}


def test_every_argument_of_a_layer_is_listed(kit):
    classes = {name: getattr(kit.keras.layers, name, None) for name in LAYER_SETTINGS | WRAPPER_SETTINGS}
    found = [(name, key) for name, it in classes.items() if it for key in arguments(it.__init__) | arguments(it.call)]
    tables = LAYER_SETTINGS | WRAPPER_SETTINGS
    assert len(found) > 400
    assert [(name, key) for name, key in found if key != "layer" and not tables[name].lists(key)] == []


def test_every_argument_of_a_function_is_listed():
    found, classes = [], [pytest.importorskip("keras").Operation]
    while classes:
        kind = classes.pop()
        classes += kind.__subclasses__()
        name = re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", kind.__name__).lower()
        if ".ops." in kind.__module__ and name in FUNCTIONS:
            found += [(name, key) for key in arguments(kind.__init__) | arguments(kind.call)]
    for module in (tf, tf.math, tf.nn, tf.compat.v1, tf.compat.v1.nn):
        found += [
            (name, key) for name in FUNCTIONS if hasattr(module, name) for key in arguments(getattr(module, name))
        ]
    found += [("resize", key) for key in arguments(tf.image.resize)]
    assert len(found) > 400
    assert [(name, key) for name, key in found if not FUNCTION_SETTINGS.get(name, OF_SINGLE_VALUES).lists(key)] == []


def training(layer, value=True):
    return lambda x: layer(x, training=value)


def in_keras(version, *steps):
    def build(k):
        if k.is_3 != (version == 3):
            pytest.skip(f"only Keras {version} has it")
        return [step(k) for step in steps]

    return build


def function(step):
    return lambda _: step


READ = {
    "batch statistics": lambda k: [training(k.BatchNormalization())],
    "frozen in training": lambda k: [training(k.BatchNormalization(trainable=False))],
    "nested in training": lambda k: [training(k.Sequential([k.Input((9, 10, 2)), k.BatchNormalization()]))],
    "own argument first": lambda k: [training(k.chain((9, 10, 2), training(k.BatchNormalization(), False)))],
    "after a layer in training": lambda k: [training(k.GaussianNoise(0.1)), k.BatchNormalization()],
    "renorm": lambda k: [k.BatchNormalization(renorm=True)],
    "spectral": in_keras(3, lambda k: k.SpectralNormalization(k.Conv2D(2, 3))),
    "dilated transposed": lambda k: [k.Conv2DTranspose(2, (3, 2), dilation_rate=2, padding="same")],
    "dilated transposed, valid": lambda k: [k.Conv2DTranspose(2, (3, 2), dilation_rate=3)],
    "dilated separable": lambda k: [k.SeparableConv2D(2, 2, dilation_rate=3, padding="same")],
    "maximum": lambda k: [lambda x: k.Maximum()([x, x])],
    "augmented": lambda k: [k.RandomZoom(0.2), k.RandomTranslation(0.1, 0.1), k.RandomContrast(0.1), k.Dropout(0.1)],
    "lora": in_keras(3, lambda k: k.Conv2D(4, (3, 2), groups=2, lora_rank=3), lambda k: k.Dense(5, lora_rank=2)),
    "strided and dilated": in_keras(3, lambda k: k.DepthwiseConv2D(2, 2, dilation_rate=2)),
    "keras.ops": in_keras(3, lambda k: lambda x: k.ops.clip(k.ops.average_pool(x, 3, 2, "same"), -9, 9)),
    "tf.nn.avg_pool": in_keras(2, function(lambda x: tf.nn.avg_pool(x, [1, 3, 2, 1], [1, 2, 1, 1], "SAME"))),
    "tf.nn.avg_pool2d": in_keras(2, function(lambda x: tf.nn.avg_pool2d(x, 2, None, "VALID"))),
    "tf.nn.max_pool": in_keras(2, function(lambda x: tf.nn.max_pool(x, 1, [2, 3], [[0, 0]] * 4))),
}


@pytest.mark.parametrize("name", READ)
def test_unusual_arguments(kit, name, tmp_path):
    model = kit.chain((9, 10, 2), *READ[name](kit))
    image = tf.constant(np.random.default_rng(0).normal(size=(1, 9, 10, 2)), tf.float32)
    # TensorFlow's plain CPU kernel has no dilated transposed convolution, and XLA has.
    run = tf.function(model, jit_compile=True) if name.startswith("dilated transposed") else model
    with tf.GradientTape() as tape:
        tape.watch(image)
        output = run(image, training=False)
        value = output[0, 2, 2]
    read = np.nonzero(np.abs(tape.gradient(value, image).numpy()[0]).sum(axis=-1))
    statistics = re.compile("moving_|renorm_|vector_u")
    params = sum(np.prod(weight.shape) for weight in model.weights if not statistics.search(weight.name))
    for analysis in analyses(model, tmp_path):
        last, row = analysis.trace.layers[-1], analysis.table("layers").to_dict("records")[-1]
        assert (*last.size, last.channels, analysis.trace.params) == (*output.shape[1:], params)
        assert row["global_context"] == (len(read[0]) == 90)
        if not row["global_context"]:
            assert analysis.locate(last.name, (2, 2)).box == tuple((axis.min(), axis.max()) for axis in read)


UNKNOWN = {
    "a constant joined": lambda k: lambda x: k.op("concatenate", "concat")([x, np.ones((1, 9, 10, 1), "f")], axis=-1),
    "a constant's channels": lambda k: k.Rescaling([1.0, 2.0, 3.0]),
    "random in training": lambda k: training(k.RandomRotation(0.2)),
    "softmax of all": lambda k: lambda x: k.ops.softmax(x, None) if k.is_3 else tf.compat.v1.nn.softmax(x, dim=1),
}


@pytest.mark.parametrize("name", UNKNOWN)
def test_what_is_not_followed_is_unknown(kit, name, tmp_path):
    image = kit.Input((9, 10, 1), batch_size=1)
    kit.Model(image, UNKNOWN[name](kit)(image)).save(tmp_path / "model.keras")
    assert rfreport.analyze(tmp_path / "model.keras").trace.layers[-1].layer.type == "unknown"


def test_causal_attention_reads_the_past(kit, tmp_path):
    signal = kit.Input((9, 2), batch_size=1)
    model = kit.Model(signal, kit.MultiHeadAttention(1, 2)(signal, signal, use_causal_mask=True))
    model.save(tmp_path / "model.keras")
    values = tf.constant(np.random.default_rng(0).normal(size=(1, 9, 2)), tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(values)
        value = model(values)[0, 4]
    read = np.flatnonzero(np.abs(tape.gradient(value, values).numpy()[0]).sum(axis=-1))
    analysis = rfreport.analyze(tmp_path / "model.keras")
    assert analysis.locate(analysis.trace.layers[-1].name, 4).box == ((read.min(), read.max()),)


@pytest.mark.parametrize("mode", ["int8", "int4", "float8"])
def test_a_quantised_model_has_the_parameters_of_its_original(mode, tmp_path):
    kit = Kit("keras")
    model = kit.chain((6, 8), kit.Dense(4))
    params = model.count_params()
    model.quantize(mode)
    model.save(tmp_path / "model.keras")
    assert rfreport.analyze(tmp_path / "model.keras").trace.params == params
