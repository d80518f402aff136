"""Columns and cells that several tables share."""

from rfreport.geometry.fields import Field
from rfreport.tables.table import Column, Row

INPUT = Column("input", "text", "The input size")
LAYER = Column("layer", "text", "The layer's name")
OUT = Column("out_*", "count", "Output size")
JUMP = Column("jump_*", "real", "Input pixels between neighbouring units")
RF = Column("rf_*", "count", "Extent of a unit's field on a borderless input, over all paths; the largest")
START = Column("start_*", "real", "Centre of unit 0's field, where pixel 0's centre is 0.5")
PARAMS = Column("params", "count", "Learnable values")
MACS = Column("macs", "count", "Multiply-adds of one sample in convolutions and dense layers")


def jumps(field: Field) -> Row:
    return tuple([jump if jump is None or isinstance(jump, int) else float(jump) for jump in (s.jump for s in field)])


def extents(field: Field) -> Row:
    return tuple([span.rf for span in field])


def starts(field: Field) -> Row:
    return tuple([None if (twice := span.twice_start) is None else float(twice / 2) for span in field])
