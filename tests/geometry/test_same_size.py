import random

import pytest

import rfreport
from rfreport.geometry.trace import Trace
from rfreport.tables.sizes import sizes_table
from tests.geometry.networks import conv, layer, net, unet
from tests.oracle.graphs import random_config

HOURGLASS = net(conv("down", 3, stride=2, pad=1), layer("up", "deconv", kernel=3, stride=2, pad=1))


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (HOURGLASS, "as large as the input at 2n + 1"),
        (unet(32, levels=2), "as large as the input at 4n"),
        (unet(44, levels=2, pad=0), "no size gives an output as large as the input"),
        (net(conv("c", 3, stride=2, pad=1)), "no size above 1 gives an output as large as the input"),
    ],
)
def test_sizes_says_where_the_output_is_as_large_as_the_input(config, words, cli, write):
    assert f"{words}\n" in cli("sizes", write("net.yaml", repr(config))).stdout


def test_the_column_agrees_with_a_trace_at_each_size():
    mixed = 0
    for seed in range(120):
        analysis = rfreport.analyze(random_config(random.Random(seed), dims=1))
        network = analysis.trace.network
        table = sizes_table(analysis.size_rules, analysis.design.network, 1, range(1, 50))
        for length, same in zip(table["size"], table["same_size"]):
            trace = Trace(network, (length,))
            sizes = {trace.nodes[name].size for name in network.outputs.values()}
            assert same in (None, not trace.misfits and sizes == {(length,)}), (seed, length)
        mixed += set(table["same_size"][table["runs"].eq(True)]) == {True, False}
    assert mixed > 5
