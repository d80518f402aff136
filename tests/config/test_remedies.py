"""What an error tells the user to write is accepted."""

import re

import pytest
import yaml

import rfreport


@pytest.mark.parametrize("size", ["32", "32x32", "32x32x32"])
def test_the_padding_offered_for_the_wrong_number_of_axes(size):
    dims = size.count("x") + 1

    def padded(pad):
        layers = [{"type": "conv", "kernel": 1, "pad": pad}]
        return rfreport.analyze({"input": {"sizes": [size], "dims": dims}, "layers": layers})

    with pytest.raises(rfreport.InputError) as error:
        padded([[1, 2]] * (dims % 3 + 1))
    offered = re.search("write `(.*)`", error.value.message)[1]
    assert padded(yaml.safe_load(offered)).layers["out_w"][0] == 35
