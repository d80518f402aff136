"""Ops that move, cut, join or repeat values, and compute none."""
