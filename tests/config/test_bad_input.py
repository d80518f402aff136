"""Bad input exits 2 with one message: file, line, cause and remedy."""

import random
import re

import pytest

import rfreport
from rfreport import limits
from rfreport.files import package_folder


def one(layer, size="{channels: 3, sizes: [32]}"):
    return f"input: {size}\nlayers:\n  - {layer}\n"


def in_block(layer, use="{block: b}"):
    return f"input: 8\nblocks:\n  b: {{params: {{w: 1}}, layers: [{layer}]}}\nlayers:\n  - {use}\n"


ALIAS_BOMB = "x-0: &a0 [a, a, a, a, a, a, a, a, a]\n" + "".join(
    f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
BLOCK_BOMB = "input: 8\nlayers: [{block: b0}]\nblocks:\n  b9: {layers: [{type: relu, when: no}]}\n" + "".join(
    f"  b{n}: {{layers: [{{block: b{n + 1}, repeat: 99}}]}}\n" for n in range(9)
)
PARAMETER_BOMB = (
    "input: 8\nlayers: [{block: b0}]\nblocks:\n  b30: {params: {p: 1}, layers: [{type: conv, kernel: $p}]}\n"
    + "".join(
        f"  b{n}: {{params: {{p: 1}}, layers: [{{block: b{n + 1}, with: {{p: [$p, $p, $p]}}}}]}}\n" for n in range(30)
    )
)
CASES = [
    ("", 1, "empty"),
    ("# nothing\n", 1, "no content"),
    ("- a\n- b\n", 1, "not a config"),
    ("version https://git-lfs.github.com/spec/v1\noid sha256:0\n", 1, "git lfs pull"),
    ("input: 8\nlayers:\n\t- relu\n", 3, "not tabs"),
    ("input: 8\nlayers: [relu\n", 3, "brackets"),
    ("input: 8\nlayers: [relu]\n---\ninput: 9\n", 3, "one network"),
    ("```yaml\ninput: 8\n```\n", 1, "Markdown fence"),
    ("title:\N{NO-BREAK SPACE}net\ninput: 8\n", 2, "non-breaking"),
    ("input: 8\n", 1, "no network"),
    ("input: 8\nlayers: []\n", 2, "must be a list"),
    ("layers: [relu]\n", 1, "size is not given"),
    ("input: 8\nlayer_list: [relu]\n", 2, "did you mean `layers`"),
    ("input: 8\nframework: mxnet\nlayers: [relu]\n", 2, "`caffe`, `tensorflow`, `pytorch`"),
    ("input: 8\nextends: resnet5\n", 2, "did you mean `resnet50`"),
    ("input: 8\nextends: net.yaml\n", 2, "circle"),
    ("input: 8\nmodel: gone.onnx\n", 2, "no file"),
    ("input: !!python/object/apply:os.getcwd []\n", 1, "tag"),
    (one("{name: c, type: conv, kernal: 3}"), 3, "layer `c`: unknown key `kernal`: did you mean `kernel`?"),
    (one("{name: c, typ: conv, kernel: 3}"), 3, "did you mean `type`"),
    (one("{name: c, kernel: 3}"), 3, "`type` is missing"),
    (one("{name: up, scale: 2}"), 3, "`type` is missing"),
    (one("{type: conv}"), 3, "`kernel` is missing"),
    (one("{type: covn, kernel: 3}"), 3, "did you mean `conv`"),
    (one("{type: pool, kernel: 3}"), 3, "`maxpool` or `avgpool`"),
    (one("{type: reshape}"), 3, "imported layers only"),
    (one("{type: conv, kernel: 3, kernel: 5}"), 3, "duplicate key `kernel`"),
    (one("{type: conv, kernel: 3, kernel_size: 5}"), 3, "given twice"),
    (one("{type: conv, kernel:3}"), 3, "a space"),
    (one("{type: conv, kernel: 3,5}"), 3, "brackets"),
    (one("{type: conv, kernel: 3, stride: 0}"), 3, "`stride` cannot be `0`"),
    (one("{type: conv, kernel: 2.5}"), 3, "whole number"),
    (one("{type: conv, kernel: 3*3}"), 3, "cannot be `3*3`"),
    (one("{type: conv, kernel: 3, pad: -1}"), 3, "0 or more"),
    (one("{type: conv, kernel: 3, pad: [1, 2]}", "{dims: 1, sizes: 9}"), 3, "[[1, 2]]"),
    (one("{type: conv, kernel: 3, bias: maybe}"), 3, "true or false"),
    (one("{type: conv, kernel: 3, channels: 8, groups: 2}"), 3, "3 input channels, which 2 groups do not divide"),
    (one("{type: groupnorm, groups: 2}"), 3, "2 groups do not divide"),
    (one("{type: ZeroPad2d, padding: [1, 2]}"), 3, "last axis first"),
    (one("{type: SeparableConv2D, kernel: 3}"), 3, "`separable: true`"),
    (one("{type: conv, kernel: 3x3}", "{sizes: 80, time_axis: d}"), 1, "has no axis `d`"),
    ("input: 8\nextends: net\n", 2, "this config itself"),
    (one("{name: a, type: conv, kernel: 3}\n  - {type: conv, kernel: 5, shares: a}"), 4, "needs 225 weights"),
    (one("{name: a, type: scale, shares: b}\n  - {name: b, type: scale, shares: a}"), 3, "circle"),
    (one("{type: upsample}"), 3, "exactly one of"),
    (one("{type: upsample, scale: 2, mode: neerest}"), 3, "did you mean `nearest`"),
    (one("{type: relu, from: inptu}"), 3, "did you mean `input`"),
    (one("{type: relu, from: [input, input]}"), 3, "reads one layer"),
    (one("{type: add}"), 3, "from: [a, b]"),
    (one("{name: input, type: relu}"), 3, "another"),
    (one("[3, 1]"), 3, "[kernel, stride, pad]"),
    (one("{name: a, type: relu}\n  - {name: a, type: relu}"), 4, "used twice, first on line 3"),
    (one("{name: a, type: relu, from: b}\n  - {name: b, type: relu}"), 3, "cycle (a -> b -> a)"),
    (one("{type: conv, kernel: 3x3}", "224x224x3"), 1, "`channels`"),
    (one("{type: conv, kernel: 3}", "224x224x3"), 1, "`dims: 3`"),
    (one("{type: Conv1d, kernel: 3}", "{dims: 2, sizes: 9}"), 3, "1-D"),
    (one("relu", "16000"), 1, "`dims: 1`"),
    (one("relu", "{sizes: [224, 224]}"), 1, "listed twice"),
    (one("relu", "[0]"), 1, "not an input size"),
    (one("relu", "{dims: 1, sizes: 99999999999}"), 1, f"{limits.LENGTH:,}"),
    (one("relu") + "ignore: [{code: griding}]", 4, "did you mean `gridding`"),
    (one("relu") + "ignore: [{code: gridding, layer: relu7}]", 4, "matches no layer"),
    (one("relu") + "override: {relu7: {type: tanh}}", 4, "matches no layer"),
    (in_block("{block: b}"), 3, "contains itself"),
    (in_block("relu", "{block: c}"), 5, "unknown block"),
    (in_block("relu", "{block: b, with: {x: 1}}"), 5, "no parameter `x`"),
    (in_block("relu", "{block: b, repeat: 2, each: {w: [1]}}"), 5, "one value for each repeat"),
    (in_block("relu", "{block: b, repeat: 999999}"), 5, "limit"),
    (in_block("{type: conv, kernel: $k}"), 3, "unknown parameter `$k`"),
    (in_block("{type: conv, kernel: $w / 2}"), 3, "cannot be `1/2`"),
    (in_block("{type: conv, kernel: $w / 0}"), 3, "divides by zero"),
    (in_block("{type: conv, kernel: $w * 9 ** 9 ** 9}"), 3, "exponent"),
    (in_block("{type: conv, kernel: \"__import__('os').getpid() + $w\"}"), 3, "cannot compute"),
    (ALIAS_BOMB, None, "aliases"),
    (PARAMETER_BOMB, None, "expand to"),
    (one("{type: upsample, scale: 99999}\n  - {type: upsample, scale: 99999}"), 4, "past the limit"),
    (BLOCK_BOMB, None, "layers"),
    ("input: " + "[" * 200_000, 1, "nested"),
    ("input: &a [*a]", 1, "nested"),
]


@pytest.mark.parametrize(("text", "line", "cause"), CASES, ids=[cause for _, _, cause in CASES])
def test_one_clear_message(cli, write, text, line, cause):
    result = cli("show", write("net.yaml", text))
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert re.search(rf"net\.yaml:{line or '[0-9]+'}\b", result.stderr)
    assert cause in result.stderr


def test_the_column_is_the_key_s(write):
    with pytest.raises(rfreport.InputError, match=r"net\.yaml:3:18: "):
        rfreport.analyze(write("net.yaml", one("{type: conv, kernal: 3}")))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("net.yaml", "title: café".encode("latin-1"), "UTF-8"),
        ("net.yaml", b"#" * (limits.CONFIG_BYTES + 1), "limit"),
        ("net.pth", b"PK", "weights"),
        ("net.docx", b"PK", ".onnx"),
    ],
    ids=["latin-1", "huge", "weights", "other"],
)
def test_wrong_files(cli, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    result = cli("show", tmp_path / name)
    assert result.exit_code == 2
    assert name in result.stderr
    assert cause in result.stderr


NOISE = [
    "0",
    "-1",
    "1.5",
    "",
    "~",
    "[]",
    "{}",
    "[1, [2]]",
    "{a: b}",
    "$w",
    "$",
    "input",
    "(",
    "x",
    "99999",
    "*conv",
    "1/3",
]


def mutated(rng):
    name = rng.choice(["resnet50_dilated", "alexnet", "unet", "unet3d", "wavenet", "efficientnet_b0"])
    text = (package_folder("configs") / f"{name}.yaml").read_text(encoding="utf-8")
    for _ in range(rng.randint(1, 2)):
        words = list(re.finditer(r"[\w$.]+|\[[^][]*\]|\{[^{}]*\}", text))
        word = rng.choice(words)
        text = text[: word.start()] + rng.choice([*NOISE, *(it[0] for it in rng.sample(words, 9))]) + text[word.end() :]
    return text


@pytest.mark.parametrize("seed", range(4))
def test_mutated_configs_never_crash(cli, write, seed):
    rng = random.Random(seed)
    results = [cli("show", write("net.yaml", mutated(rng))) for _ in range(50)]
    assert {result.exit_code for result in results} >= {0, 2}
    assert all("net.yaml:" in result.stderr for result in results if result.exit_code == 2)
