"""`outputs` and `input.name`. ResNet-50's figures are torchvision's, counted over its first two stages and the rest."""

import pytest

import rfreport
from tests.helpers import column, errors

WHOLE_PARAMS, WHOLE_MACS = 25_557_032, 4_089_184_256
TWO_STAGES_PARAMS, TWO_STAGES_MACS = 1_444_928, 1_813_561_344
FORK = [
    {"name": "stem", "type": "conv", "kernel": 3, "channels": 4, "bias": False},
    {"name": "head.boxes", "type": "conv", "from": "stem", "kernel": 1, "channels": 4, "bias": False},
    {"name": "head.scores", "type": "conv", "from": "stem", "kernel": 1, "channels": 2, "bias": False},
    {"name": "aux", "type": "conv", "from": "stem", "kernel": 99},
]


def fork(layers=FORK, **keys):
    return rfreport.analyze({"input": {"channels": 1, "sizes": [12]}, "layers": layers, **keys})


def totals(analysis):
    return tuple(analysis.summary.loc[0, ["params", "macs"]])


@pytest.mark.parametrize("output", ["layer2.3.add", "layer2.3", "layer2", "layer2.[3].a?d"])
def test_totals_are_those_of_what_the_outputs_need(output):
    analysis = rfreport.analyze({"extends": "resnet50", "outputs": [output]}, 224)
    assert totals(analysis) == (TWO_STAGES_PARAMS, TWO_STAGES_MACS)
    assert column(analysis.layers, "layer")[-1] == "layer2.3.add"


def test_a_branch_that_is_left_out_takes_its_findings_with_it():
    assert errors(fork()) == [("does-not-fit", "aux")]
    analysis = fork(outputs="head.*")
    assert errors(analysis) == []
    assert column(analysis.summary, "output") == ["head.boxes", "head.scores"]
    assert totals(analysis) == (36 + 16 + 8, (36 + 16 + 8) * 100)


def test_outputs_take_names_of_their_own():
    summary = fork(outputs={"boxes": "head.boxes", "scores": "head.scores"}).summary
    assert (column(summary, "output"), column(summary, "layer")) == (["boxes", "scores"], ["head.boxes", "head.scores"])


def test_shared_weights_still_count_when_their_holder_is_left_out():
    twin = {
        "name": "twin",
        "type": "conv",
        "from": "input",
        "kernel": 3,
        "channels": 4,
        "bias": False,
        "shares": "stem",
    }
    assert totals(fork([FORK[0], twin], outputs=["twin"]))[0] == 36


def test_a_layer_that_only_lends_its_size_stays():
    up = {"name": "up", "type": "upsample", "from": "input", "like": "stem"}
    assert column(fork([*FORK, up], outputs=["up"]).layers, "layer") == ["stem", "up"]


def test_a_further_input_does_not_keep_the_line_before_it():
    mask = {"name": "mask", "type": "input", "channels": 1}
    assert column(fork([*FORK, mask], outputs=["mask"]).layers, "layer") == ["mask"]


def test_parameters_that_no_layer_uses_belong_to_the_whole_network_only():
    spare = {"name": "other_params", "type": "identity", "from": "input", "params": 1000}
    assert totals(fork([*FORK[:2], spare], outputs=["head.boxes"]))[0] == 1052
    assert totals(fork([*FORK[:2], spare], outputs=["stem"]))[0] == 36


def test_starting_from_a_layer_takes_its_size_and_channels():
    analysis = rfreport.analyze({"extends": "resnet50", "input": {"name": "layer2"}})
    assert analysis.size == (28, 28)
    assert totals(analysis) == (WHOLE_PARAMS - TWO_STAGES_PARAMS, WHOLE_MACS - TWO_STAGES_MACS)
    assert column(analysis.summary, "jump_w") == [4]


def test_sizes_given_with_the_name_are_the_new_inputs():
    analysis = rfreport.analyze({"extends": "resnet50", "input": {"name": "layer2", "sizes": [64]}})
    assert column(analysis.summary, "out_w") == [16]


def test_starting_after_a_layer_that_is_not_understood(write):
    write("tap.prototxt", """
        input: "data" input_shape {dim: 1 dim: 3 dim: 64 dim: 64}
        layer {name: "prepare" type: "Python" bottom: "data" top: "prepare"}
        layer {name: "c" type: "Convolution" bottom: "prepare" top: "c"
               convolution_param {num_output: 4 kernel_size: 3}}
    """)  # fmt: skip
    path = write("tap.yaml", "model: tap.prototxt\ninput: {name: prepare, sizes: [32], channels: 1}")
    analysis = rfreport.analyze(path)
    assert (totals(analysis), len(analysis.findings)) == ((40, 36 * 30 * 30), 0)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"outputs": ["layer9*"]}, "output `layer9\\*` matches no layer"),
        ({"outputs": {"both": ["layer1", "layer2"]}}, "is one layer"),
        ({"input": {"name": "layr2"}}, "did you mean `layer2`"),
        ({"input": {"name": "layer2.1.conv1"}}, "does not come from `layer2.1.conv1` alone"),
        ({"input": {"name": "fc"}}, "no output is computed from `fc`"),
    ],
)
def test_a_part_that_cannot_be_taken_is_refused(keys, message):
    with pytest.raises(rfreport.InputError, match=message):
        rfreport.analyze({"extends": "resnet50", **keys})


def test_the_commands_take_a_part_too(cli):
    shown = cli("show", "resnet50", "--table", "summary", "--format", "csv", "--input", "layer1", "--output", "layer2")
    assert shown.exit_code == 0
    assert shown.stdout.splitlines()[1].startswith("resnet50,56x56,layer2.3.add,,28,28,,2,2,,15,15,1219584,")
    assert "height 0 to 7" in cli("locate", "resnet50", "layer2.3", "0,0", "--input", "layer1").stdout
    assert "Tiling layer2.3.add" in cli("sizes", "resnet50", "--output", "layer2").stdout
    assert "not checked on this part" in cli("check", "resnet50", "--output", "layer2").stderr


def test_import_keeps_the_names_of_outputs(cli, config, tmp_path):
    path = config("fork", FORK[:3], outputs={"boxes": "head.boxes", "scores": "head.scores"})
    cli("import", path, "-o", tmp_path / "copy.yaml")
    assert column(rfreport.analyze(tmp_path / "copy.yaml").summary, "output") == ["boxes", "scores"]


def test_an_ignore_may_name_a_layer_that_is_left_out():
    assert errors(fork(outputs="head.*", ignore=[{"code": "does-not-fit", "layer": "aux"}])) == []
    with pytest.raises(rfreport.InputError, match="`auxx` matches no layer"):
        fork(outputs="head.*", ignore=[{"code": "does-not-fit", "layer": "auxx"}])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"outputs": "head.*", "expect": [{"layer": "aux", "rf": 3}]}, "list it in `outputs` too"),
        ({"outputs": {"where": "head.boxes"}, "expect": [{"layer": "where", "rf": 3}]}, "write `output: where`"),
        ({"outputs": "nothing"}, r"name an output \(head.boxes, head.scores, aux\)"),
    ],
)
def test_a_name_that_is_not_in_the_part_is_refused_with_the_cause(keys, message):
    with pytest.raises(rfreport.InputError, match=message):
        fork(**keys)
