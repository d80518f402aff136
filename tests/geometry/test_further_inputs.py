"""Each input has its own footprint, and `rf` covers all that share the grid. Figures follow from the textbook."""

import pytest

import rfreport
from tests.helpers import network, row

INPAINTING = [
    {"name": "picture", "type": "conv", "kernel": 3, "pad": 1},
    {"name": "mask", "type": "input", "channels": 1},
    {"name": "holes", "type": "conv", "kernel": 9, "pad": 4},
    {"name": "both", "type": "concat", "from": ["picture", "holes"]},
]


def test_locate_gives_the_pixels_of_one_input():
    analysis = network(*INPAINTING, size=32, channels=3)
    on_image, on_mask = analysis.locate("both", (16, 16)), analysis.locate("both", (16, 16), on="mask")
    assert (on_image.box, on_image.pixels) == (((15, 17), (15, 17)), 9)
    assert (on_mask.box, on_mask.pixels) == (((12, 20), (12, 20)), 81)
    assert row(analysis, "both")["rf_w"] == 9
    assert analysis.locate("holes", (16, 16)).pixels == 0
    assert [analysis.seen_by("both", (16, 16), on=name).units for name in ("input", "mask")] == [9, 81]


def test_the_command_names_the_other_inputs(cli, config):
    path = config("inpainting", INPAINTING)
    assert "mask: see --on mask" in cli("locate", path, "both", "16,16").stdout
    assert "height 12 to 20" in cli("locate", path, "both", "16,16", "--on", "mask").stdout
    assert "mask" not in cli("locate", path, "picture", "16,16").stdout


@pytest.mark.parametrize(("scale", "out", "jump", "rf"), [("1/4", 16, 4, 20), (2, 128, 0.5, 3)])
def test_an_input_at_another_scale_has_its_field_in_pixels_of_the_image(scale, out, jump, rf):
    depth = {"name": "depth", "type": "input", "scale": scale, "channels": 1}
    analysis = network(depth, {"name": "smooth", "type": "conv", "kernel": 5, "pad": 2}, size=64)
    assert [row(analysis, "smooth")[key] for key in ("out_w", "jump_w", "rf_w")] == [out, jump, rf]
    assert analysis.locate("smooth", (8, 8), on="depth").box == ((6, 10), (6, 10))


@pytest.mark.parametrize(
    ("keys", "message"), [({"scale": "2/3"}, "whole number"), ({"scale": 2, "size": 8}, "not both")]
)
def test_an_input_with_no_clear_place_is_refused(keys, message):
    with pytest.raises(rfreport.InputError, match=message):
        network({"name": "depth", "type": "input", **keys})


def test_pixels_that_only_another_input_has_read_are_unread():
    picture = {"name": "picture", "type": "conv", "kernel": 4, "stride": 4}
    mask = {"name": "mask", "type": "input", "channels": 1}
    assert "unread-input" in set(network(picture, mask, size=34).findings["code"])


def test_an_input_at_another_scale_is_not_said_to_be_off_centre():
    picture = {"name": "picture", "type": "conv", "kernel": 3, "stride": 2, "pad": 1}
    depth = {"name": "depth", "type": "input", "scale": "1/2", "channels": 1}
    analysis = network(picture, depth, {"type": "concat", "from": ["picture", "depth"]}, size=32, channels=3)
    assert not any(finding.severity == "warning" for finding in analysis.review)
