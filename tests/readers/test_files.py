"""Model files as people save them, and as they break."""

import json
import random
import re
import zipfile

import h5py
import pytest

import rfreport
from rfreport import limits
from tests.readers.helpers import (
    caffe_conv,
    caffe_input,
    caffe_layer,
    conv,
    functional,
    image,
    layer,
    nested,
    rows,
    saved,
    sequential,
)

MODEL = functional(
    image(12, 12, 4),
    conv("卷积", "image", padding="same", activation="relu", strides=[1, 1]),
    nested(sequential(layer("BatchNormalization", "bn", axis=-1), layer("PReLU", "p", shared_axes=[1, 2])), "卷积"),
    layer("Add", "add", "image model"),
    layer("Split", "split", "add", module="keras.src.ops.numpy", indices_or_sections=2, axis=-1),
    layer("Conv2DTranspose", "up", "split", filters=2, kernel_size=3, strides=2, padding="same", output_padding=1),
    layer("ZeroPadding2D", "pad", "up", padding=[[0, 1], [1, 0]]),
    layer("Reshape", "tokens", "pad", target_shape=[-1, 2]),
    layer("MultiHeadAttention", "mix", "tokens tokens", num_heads=1, key_dim=2),
    layer("Permute", "turn", "mix", dims=[2, 1]),
    layer("Flatten", "flat", "turn"),
    layer("Dense", "dense", "flat", units=2),
)
JSON = json.dumps(MODEL, indent=1, ensure_ascii=False)
PROTOTXT = "".join(
    [
        "# a { comment\n",
        caffe_input(1, 4, 12, 12),
        caffe_conv("卷积", "data", "kernel_size: 3 pad: 1 group: 2", "param { name: 'w' }"),
        caffe_layer("p", "Pooling", "卷积", "pooling_param { pool: MAX kernel_size: 2 stride: 2 }"),
        caffe_layer("c", "Crop", "data p", "crop_param { axis: 2 offset: 1 }"),
        "layers { type: CROP bottom: 'data' bottom: '卷积' top: 'old' }\n",
        caffe_layer("s", "Slice", "c", "slice_param { axis: 1 slice_point: 1 }", "a b"),
        caffe_layer("j", "Concat", "a b", "concat_param { axis: 1 }"),
        caffe_layer("k", "Scale", "j", "scale_param { axis: 1 num_axes: 1 }"),
        caffe_layer("r", "Reshape", "k", "reshape_param { axis: 0 num_axes: -1 shape { dim: 0 dim: 4 dim: -1 } }"),
        caffe_layer("f", "InnerProduct", "r", "inner_product_param { num_output: 2 axis: 1 }"),
    ]
)
TEXTS = {"model.json": JSON, "model.prototxt": PROTOTXT}


def archive(path, content, member="config.json", method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as file:
        file.writestr(member, content)
    return path


def hdf5(path, **attributes):
    with h5py.File(path, "w") as file:
        file.attrs.update(attributes)
    return path


def refusal(path):
    with pytest.raises(rfreport.InputError) as caught:
        rfreport.analyze(path)
    assert caught.value.where.file == str(path)
    return caught.value.message


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_as_windows_saves_it(write, name, encoding):
    clean, other = write(name, TEXTS[name]), write(f"other/{name}", "")
    other.write_text(TEXTS[name], encoding=encoding, newline="\r\n")
    assert rows(other) == rows(clean)
    assert rows(clean)["卷积"]["out"] == (12, 12)


def test_a_comment_in_another_encoding(write):
    path = write("model.prototxt", PROTOTXT)
    clean = rows(path)
    path.write_bytes("# 网络\n".encode("gbk") + path.read_bytes())
    assert rows(path) == clean


def test_every_container_gives_the_same_rows(tmp_path):
    paths = [
        archive(tmp_path / "a.keras", JSON),
        hdf5(tmp_path / "a.h5", model_config=JSON),
        hdf5(tmp_path / "bytes.hdf5", model_config=JSON.encode()),
        hdf5(tmp_path / "from_keras_2.keras", model_config=JSON),
    ]
    assert [rows(path) for path in paths] == [rows(saved(tmp_path, MODEL))] * 4


@pytest.mark.parametrize("name", ["a.keras", "a.h5", "a.json", "a.prototxt"])
@pytest.mark.parametrize(("content", "cause"), [("", "empty"), ("version https://git-lfs.github.com/spec/v1", "LFS")])
def test_files_with_no_model_in_them(write, name, content, cause):
    assert cause in refusal(write(name, content))


def test_files_cut_short(tmp_path):
    for path in (
        archive(tmp_path / "a.keras", JSON),
        hdf5(tmp_path / "a.h5", model_config=JSON),
        saved(tmp_path, MODEL),
    ):
        path.write_bytes(path.read_bytes()[:300])
        assert re.search("cut short|is whole", refusal(path))


def test_an_hdf5_file_that_crashes_its_library(tmp_path):
    path = hdf5(tmp_path / "a.h5", model_config=JSON)
    content = bytearray(path.read_bytes())
    content[content.index(b"model_config") + 17] = 0x19  # the kind of its variable-length type
    path.write_bytes(content)
    assert "damaged" in refusal(path)


def test_files_of_another_kind(tmp_path, write):
    assert "weights" in refusal(hdf5(tmp_path / "a.weights.h5"))
    assert "no `config.json`" in refusal(archive(tmp_path / "a.keras", "", "data.pkl"))
    assert "neither" in refusal(write("b.keras", "<html>"))
    assert "binary" in refusal(hdf5(tmp_path / "a.prototxt"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"layers": [{"type": "conv"}]}, "not a Keras model"),
        (sequential(conv("c") | {"\udcaf": 1}), "not valid"),
        ([1, 2], "not a Keras model"),
        ({"class_name": "Mine", "config": {"width": 3}}, "subclassed"),
        (sequential(conv("c")) | {"keras_version": "1.2.2"}, "Keras 1"),
        (sequential(image(9, 9, 1), conv("c", kernel_size=2.5)), "`kernel_size` of `c`"),
        (sequential(image(9, 9, 1), conv("c", strides=0)), "`stride` cannot be `0`"),
        (sequential(image(2, 2, 2, 2, 1), conv("c")), "three other axes"),
        (functional(image(9, 9, 1), conv("c", "nothing")), "`nothing` that nothing makes"),
        (functional(image(9, 9, 1), conv("c", "d"), conv("d", "c")), "its own output"),
        (functional(image(9, 9, 1), conv("c", "image"), conv("c", "image")), "two layers"),
    ],
)
def test_json_that_is_no_usable_model(tmp_path, content, cause):
    assert cause in refusal(saved(tmp_path, content))


def test_limits(tmp_path, write):
    assert "limit" in refusal(archive(tmp_path / "a.keras", b" " * (limits.TEXT_MODEL_BYTES + 1)))
    assert "compress" in refusal(archive(tmp_path / "b.keras", JSON, method=zipfile.ZIP_BZIP2))
    assert "nested" in refusal(write("a.json", "[" * 200_000))
    deep, doubling = conv("c"), sequential(layer("ReLU", "r"), name="m")
    for _ in range(limits.NESTING + 1):
        deep = sequential(deep)
    assert "limit" in refusal(saved(tmp_path, deep))
    for _ in range(20):
        doubling = functional(image(9, 9, 1), nested(doubling, "image", "m"), outputs="m:1", name="m", version=2)
    assert "limit" in refusal(saved(tmp_path, doubling))


def mutated_json(rng):
    model = json.loads(JSON)
    for _ in range(rng.randint(1, 2)):
        places, pending = [], [model]
        while pending:
            holder = pending.pop()
            for key in holder if isinstance(holder, dict) else range(len(holder)):
                places.append((holder, key))
                pending += [holder[key]] * isinstance(holder[key], dict | list)
        (holder, key), (other, other_key) = rng.sample(places, 2)
        odd = [
            None,
            0,
            -1,
            1,
            3,
            2**70,
            0.5,
            True,
            "",
            "x",
            [],
            [0],
            [[1]],
            {},
            json.loads(json.dumps(other[other_key])),
        ]
        holder[key] = rng.choice(odd)
    return json.dumps(model)


def mutated_prototxt(rng):
    words = PROTOTXT.split(" ")
    for _ in range(rng.randint(1, 3)):
        place = rng.randrange(len(words))
        odd = (
            ["0", "-1", "-3", "2", "3", "5", str(2**62)]
            if words[place].lstrip("-").isdigit()
            else ["", "[", '"', "\\", *words]
        )
        words[place] = rng.choice(odd)
    return " ".join(words)


@pytest.mark.parametrize(("name", "mutated"), [("a.json", mutated_json), ("a.prototxt", mutated_prototxt)])
def test_mutated_files_give_a_report_or_a_message_with_the_file(write, name, mutated):
    rng, refused = random.Random(0), 0
    for _ in range(300):
        try:
            rows(path := write(name, mutated(rng)))
        except rfreport.InputError as error:
            assert error.where.file == str(path)
            refused += 1
    assert 30 < refused < 290
