"""Small models, saved by Keras 3 and by Keras 2 in each format, against their own shapes, weights and gradients."""

import numpy as np
import pytest

import rfreport
from rfreport.readers.design import load
from rfreport.writers.config import to_config

tf = pytest.importorskip("tensorflow")


class Kit:
    """One version of Keras. Its layers are attributes; `ops` are its functions."""

    def __init__(self, module):
        self.keras = pytest.importorskip(module)
        self.keras.backend.clear_session()
        self.is_3 = module == "keras"
        self.ops = self.keras.ops if self.is_3 else tf

    def __getattr__(self, name):
        return getattr(self.keras.layers, name, None) or getattr(self.keras, name)

    def op(self, in_3, in_2):
        return getattr(self.ops, in_3 if self.is_3 else in_2)

    def chain(self, shape, *steps):
        value = image = self.Input(shape)
        for step in steps:
            value = step(value)
        return self.Model(image, value)


def shared_layer(k):
    conv = k.Conv2D(3, 3, name="conv")
    return k.chain((15, 16, 3), conv, k.AveragePooling2D(2, 1), conv, k.Conv2D(2, 2, name="conv_2"), conv_again(k))


def conv_again(k):
    inner = k.chain((None, None, 2), k.Conv2D(2, (1, 2), name="conv"))
    return lambda value: inner(inner(value))


def nested_twice(k):
    inner = k.Sequential([k.Input((None, None, 3)), k.Conv2D(3, 3, padding="same"), k.BatchNormalization()])
    unbuilt = k.Sequential([k.Conv2D(3, (2, 3), padding="same")])
    return k.chain((19, 30, 3), inner, unbuilt, inner, unbuilt)


def nested_with_two_outputs(k):
    image = k.Input((12, 12, 2))
    inner = k.Model(image, [k.Conv2D(2, 3, padding="same")(image), k.Conv2D(2, (1, 5), padding="same")(image)])
    return k.chain((12, 12, 2), inner, lambda pair: inner(pair[1]), k.Concatenate())


def shuffle(k):
    steps = k.Reshape((8, 9, 2, 3)), k.Permute((1, 2, 4, 3)), k.Reshape((8, 9, 6))
    return k.chain((10, 11, 3), k.Conv2D(6, 3), *steps, k.Conv2D(2, 3))


def halves(k):
    def step(value):
        left, right = k.ops.split(value, 2, axis=-1)
        return k.op("concatenate", "concat")([k.Conv2D(2, 3, padding="same")(left), 2 * right + 1], axis=-1)

    return k.chain((9, 9, 4), step, k.Conv2D(1, 2))


def gate(k):
    def step(value):
        pooled = k.Reshape((1, 1, 4))(k.Dense(4)(k.GlobalAveragePooling2D()(value)))
        return k.Multiply()([value, k.Conv2D(4, 1)(pooled)])

    return k.chain((9, 9, 4), step, lambda value: k.Multiply()([value, k.GlobalMaxPooling2D()(value)]))


def transposed(kernel, stride, padding, extra=None):
    return lambda k: k.chain((5, 6, 2), k.Conv2DTranspose(3, kernel, stride, padding, output_padding=extra))


LOCAL = {
    "shared": shared_layer,
    "nested twice": nested_twice,
    "nested with two outputs": nested_with_two_outputs,
    "shuffle": shuffle,
    "halves": halves,
    "separable": lambda k: k.chain((13, 14, 3), k.SeparableConv2D(5, (3, 2), 2, "same", depth_multiplier=2)),
    "depthwise": lambda k: k.chain((13, 14, 3), k.DepthwiseConv2D(3, dilation_rate=2, depth_multiplier=2)),
    "causal": lambda k: k.chain(
        (40, 2),
        k.Conv1D(3, 3, padding="causal", dilation_rate=4),
        k.Conv1D(2, 4, strides=3, padding="causal"),
        k.ZeroPadding1D((1, 2)),
        k.UpSampling1D(3),
        k.Cropping1D((2, 0)),
        k.Conv1DTranspose(2, 3, 2),
        k.Dense(4),
    ),
    "volume": lambda k: k.chain(
        (7, 8, 9, 2),
        k.ZeroPadding3D(((1, 0), (0, 2), (1, 1))),
        k.Conv3D(2, (1, 2, 3), (2, 1, 2), "same"),
        k.AveragePooling3D(2, padding="same"),
        k.Conv3DTranspose(2, 3, 2, "same"),
        k.UpSampling3D((1, 2, 1)),
    ),
    "frames": lambda k: k.chain((5, 9, 10, 2), k.TimeDistributed(k.Conv2D(2, (3, 2), 2)), k.Conv3D(1, 2)),
    "bilinear": lambda k: k.chain((5, 6, 1), k.UpSampling2D((2, 3), interpolation="bilinear"), k.Cropping2D(1)),
    "bicubic": lambda k: k.chain((7, 8, 1), k.UpSampling2D(2, interpolation="bicubic")),
    "resizing": lambda k: k.chain((11, 7, 1), k.Resizing(8, 12), k.Resizing(13, 5, interpolation="nearest")),
    "centre": lambda k: k.chain((11, 8, 1), k.CenterCrop(6, 5), k.Rescaling(2.0), k.RandomFlip()),
    "turned": lambda k: k.chain((11, 8, 1), k.Permute((2, 1, 3)), k.Conv2D(2, (3, 1), (2, 1)), k.Permute((2, 1, 3))),
    "slices": lambda k: k.chain((12, 13, 4), lambda x: x[:, 1:-2, 1::2, 1:], lambda x: x[:, :6, -4:, :2]),
    "mirrored": lambda k: k.chain(
        (6, 7, 1), lambda x: k.ops.pad(x, [[0, 0], [2, 1], [0, 3], [0, 0]], mode="reflect"), k.Conv2D(1, 3)
    ),
    "tokens": lambda k: k.chain((6, 7, 2), k.Conv2D(3, 2), k.Reshape((-1, 3)), k.Dense(4), k.Reshape((5, 6, 4))),
    "channel mean": lambda k: k.chain(
        (6, 7, 2), lambda x: x * k.op("mean", "reduce_mean")(x, axis=-1, keepdims=True), k.Conv2D(1, 3)
    ),
    **{
        f"transposed {setting}": transposed(*setting)
        for padding in ("same", "valid")
        for setting in [(3, 2, padding), (2, 3, padding), (4, 2, padding, 1), (3, 2, padding, 0), (3, 3, padding, 2)]
    },
}
GLOBAL = {
    "gate": gate,
    "classifier": lambda k: k.chain(
        (9, 8, 3), k.Conv2D(4, 3), k.MaxPooling2D(), k.Flatten(), k.Dropout(0.1), k.Dense(5)
    ),
    "generator": lambda k: k.chain((10,), k.Dense(24), k.Reshape((3, 4, 2)), k.Conv2DTranspose(1, 4, 2, "same")),
    "one row": lambda k: k.chain((48,), k.Reshape((6, 8, 1)), k.Conv2D(2, 3)),
    "no channel axis": lambda k: k.chain((6, 8), k.Reshape((6, 8, 1)), k.Conv2D(2, 3)),
    "words": lambda k: k.chain((20,), k.Embedding(50, 6), k.Conv1D(4, 5), k.GlobalMaxPooling1D(), k.Dense(2)),
    "attention": lambda k: k.chain((4, 5, 6), lambda x: k.MultiHeadAttention(2, 3, 4)(x, x)),
    "plain attention": lambda k: k.chain(
        (7, 6), lambda x: k.AdditiveAttention()([x, x]), lambda x: k.Attention(use_scale=True)([x, x])
    ),
    "norms": lambda k: k.chain(
        (5, 6, 4),
        k.BatchNormalization(scale=False),
        k.BatchNormalization(axis=1),
        k.LayerNormalization(center=False),
        k.LayerNormalization(axis=[1, 2, 3]),
        k.GroupNormalization(2),
        k.GroupNormalization(-1, scale=False),
        k.PReLU(),
        k.PReLU(shared_axes=[1, 2]),
        k.PReLU(shared_axes=[1, 2, 3]),
        k.Conv2D(4, 1, groups=2, activation="exponential"),
        k.Softmax(),
    ),
    "permuted first": lambda k: k.chain((3, 9, 10), k.Permute((2, 3, 1)), k.Conv2D(4, (3, 2))),
}


@pytest.fixture(params=["keras", "tf_keras"])
def kit(request):
    return Kit(request.param)


def analyses(model, folder):
    (folder / "model.json").write_text(model.to_json())
    model.save(folder / "model.keras")
    model.save(folder / "model.h5")
    return [rfreport.analyze(folder / f"model.{ending}") for ending in ("json", "keras", "h5")]


def check_shape_and_weights(model, analysis):
    trace = analysis.trace
    assert not [node.step.misfit.reason for node in trace.misfits]
    output = trace.nodes[next(iter(trace.network.outputs.values()))]
    *size, channels = model.output_shape[1:]
    assert (output.size, output.channels) == (tuple(size) or (1,) * len(trace.size), channels)
    assert trace.params == sum(np.prod(weight.shape) for weight in model.trainable_weights)


@pytest.mark.parametrize("name", LOCAL)
def test_fields_match_gradients(kit, name, tmp_path):
    model = LOCAL[name](kit)
    model.set_weights([np.full(weight.shape, 0.5) for weight in model.get_weights()])
    grid = model.output_shape[1:-1]
    image = tf.ones((1, *model.input_shape[1:]))
    units = [tuple(min(length * third // 2, length - 1) for length in grid) for third in range(3)]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(image)
        output = model(image, training=False)
        values = [output[(0, *unit)] for unit in units]
    reads = [np.nonzero(np.abs(tape.gradient(value, image).numpy()[0]).sum(axis=-1) > 1e-9) for value in values]
    for analysis in analyses(model, tmp_path):
        check_shape_and_weights(model, analysis)
        for unit, read in zip(units, reads):
            place = analysis.locate(next(iter(analysis.trace.network.outputs.values())), unit)
            box = tuple((axis.min(), axis.max()) for axis in read if len(axis))
            assert (place.box, place.pixels) == (box, len(read[0]))
        assert "layers:" in to_config(analysis.design, fold_norms=True)


@pytest.mark.parametrize("name", GLOBAL)
def test_shapes_and_weights(kit, name, tmp_path):
    model = GLOBAL[name](kit)
    for analysis in analyses(model, tmp_path):
        check_shape_and_weights(model, analysis)


def test_channels_first(kit, tmp_path):
    first = {"data_format": "channels_first"}
    model = kit.chain(
        (3, 17, 20),
        kit.ZeroPadding2D((1, 2), **first),
        kit.Conv2D(4, (3, 5), 2, **first),
        kit.BatchNormalization(axis=1),
        lambda x: kit.Concatenate(axis=1)([x, x]),
        kit.MaxPooling2D(**first),
    )
    for analysis in analyses(model, tmp_path):
        last = analysis.trace.layers[-1]
        assert (last.channels, *last.size) == model.output_shape[1:]
        assert analysis.trace.params == sum(np.prod(weight.shape) for weight in model.trainable_weights)


def test_a_layer_that_two_models_hold_counts_once_in_an_archive(kit, tmp_path):
    conv = kit.Conv2D(4, 3)
    left, right = kit.chain((8, 8, 4), conv), kit.Sequential([kit.Input((8, 8, 4)), conv])
    images = [kit.Input((8, 8, 4)), kit.Input((8, 8, 4))]
    model = kit.Model(images, kit.Subtract()([left(images[0]), right(images[1])]))
    model.save(tmp_path / "model.keras")
    assert rfreport.analyze(tmp_path / "model.keras").trace.params == model.count_params()


def test_a_class_of_the_users_is_unknown_whatever_its_name(kit, tmp_path):
    class Dropout(kit.Layer):
        def call(self, value):
            return value[:, ::2]

    model = kit.chain((8, 8, 1), Dropout(name="mine"), kit.Lambda(lambda x: x[:, ::2], output_shape=(2, 8, 1)))
    model.save(tmp_path / "model.keras")
    assert [layer.type for layer in load(tmp_path / "model.keras").network((8, 8)).layers] == ["unknown"] * 2
