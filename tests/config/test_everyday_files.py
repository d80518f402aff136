"""Files as people write them give the same tables as a clean one."""

import pytest

import rfreport
from tests.helpers import column

CLEAN = """\
input: {channels: 3, sizes: [224]}
layers:
  - {name: c, type: conv, kernel: 3, stride: 2, pad: same, channels: 8, bias: false}
  - {name: p, type: maxpool, kernel: 2}
"""


def layers_csv(cli, path):
    result = cli("show", path, "--format", "csv")
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize(
    ("clean", "written"),
    [
        ("type: conv", "Type: Conv"),
        ("type: conv", "type: Conv2d"),
        ("type: conv", "type: nn.Conv2d"),
        ("type: conv", "type: Convolution"),
        ("maxpool", "max_pool"),
        ("maxpool", "MaxPooling2D"),
        ("layers:", "Layers:"),
        ("pad: same", "padding: SAME"),
        ("kernel: 3", "kernel_size: 3"),
        ("kernel: 3", "KernelSize: 3"),
        ("kernel: 3", "kernel: 3x3"),
        ("kernel: 3", "kernel: 3×3"),
        ("kernel: 3", "kernel: (3, 3)"),
        ("kernel: 3", "kernel: (3,3)"),
        ("kernel: 3", 'kernel: "3"'),
        ("kernel: 3", "kernel: 3.0"),
        ("kernel: 3", "kernel: [3, 3]"),
        ("kernel: 2", "pool_size: 2"),
        ("stride: 2", "strides: (2, 2)"),
        ("channels: 8", "filters: 8"),
        ("channels: 8", "out_channels: '8'"),
        ("bias: false", "use_bias: No"),
        ("[224]", "224"),
        ("[224]", "[224 x 224]"),
        ("[224]", "224X224"),
        ("[224]", "[(224, 224)]"),
        ("[224]", "(224, 224)"),
        ("[224]", "[[224, 224]]"),
        ("sizes:", "size:"),
        ("input:", "---\n# a comment\ninput:"),
        ("layers:\n  - {name: c, type: conv,", "x-c: &c {type: conv, stride: 1}\nlayers:\n  - {<<: *c, name: c,"),
    ],
)
def test_other_spellings(cli, write, clean, written):
    assert clean in CLEAN
    expected = layers_csv(cli, write("clean.yaml", CLEAN))
    assert layers_csv(cli, write("other.yaml", CLEAN.replace(clean, written))) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_encodings_and_paths(cli, write, tmp_path, encoding, line_end):
    path = tmp_path / "mon réseau (2).YML"
    path.write_bytes(CLEAN.replace("\n", line_end).encode(encoding))
    assert layers_csv(cli, path) == layers_csv(cli, write("clean.yaml", CLEAN))


def test_names_stay_as_written(write):
    names = ["no", "1_1", "010", "1.10", "卷积1", "2024-01-02", "NA", "null", "a b"]
    lines = "".join(f"  - {{name: {name}, type: relu}}\n" for name in names)
    config = write("net.yaml", f"input: 8\nlayers:\n{lines}  - {{type: add, from: [no, 010, null, a b]}}\n")
    layers = rfreport.analyze(config).layers
    assert column(layers, "layer")[:-1] == names
    assert column(layers, "sources")[-1] == 'no 010 null "a b"'


def test_layers_as_the_calculators_write_them(write):
    layers = rfreport.analyze(write("net.yaml", "input: 227\nlayers: [[11, 4, 0], [3, 2, 0], [5, 1, 2]]")).layers
    assert (column(layers, "type"), column(layers, "rf_w")) == (["window"] * 3, [11, 19, 51])


def test_a_list_of_two_numbers_is_two_sizes(cli, write):
    result = cli("show", write("net.yaml", CLEAN.replace("[224]", "[480, 640]")))
    assert "480x480" in result.stdout
    assert "640x640" in result.stderr


@pytest.mark.parametrize(
    ("kind", "kernel", "size"), [("Conv1d", 3, "100"), ("conv", [3], "100"), ("conv", "3x3x3", "100x100x100")]
)
def test_layers_show_the_axes(kind, kernel, size):
    analysis = rfreport.analyze({"input": 100, "layers": [{"type": kind, "kernel": kernel}]})
    assert column(analysis.layers, "input") == [size]
