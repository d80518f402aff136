"""Small projects with a model of their own. The figures in the tests follow from their kernels by hand."""

import csv
import io

# Two convolutions of kernel k have a field of 2k - 1.
PLAIN = """
    from torch import nn

    def build(kernel={kernel}):
        return nn.Sequential(nn.Conv2d(3, 4, kernel), nn.Conv2d(4, 4, kernel))
"""
# Its kernel is whatever an expression gives, after some lines of set-up.
COMPUTED = """
import json, os, pathlib, sys
from torch import nn
{setup}
def build():
    return nn.Sequential(nn.Conv2d(3, 4, {kernel}), nn.Conv2d(4, 4, {kernel}))
"""


def computed(kernel, setup=""):
    return COMPUTED.format(kernel=kernel, setup=setup)


def field_in(summary):
    return [int(row["rf_h"]) for row in csv.DictReader(io.StringIO(summary))]
