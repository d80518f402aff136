"""Sweeps over a Python model's arguments."""

import pytest

import rfreport
from rfreport.readers import code
from tests.frameworks.pytorch.projects import PLAIN

CONFIG = """
    model: model.py:build
    input: {sizes: [32]}
    params: {radius: 1, stride: 1}
    args: {kernel: 2 * $radius + 1}
    override: {"1": {stride: $stride}}
    sweep: {stride: [1, 2], radius: [1, 2, -2]}
"""


def test_each_model_is_made_once_and_one_that_fails_is_a_row(write, monkeypatch):
    write("model.py", PLAIN.format(kernel=3))
    analysis, made, real = rfreport.analyze(write("net.yaml", CONFIG), trust_code=True), [], code.open_code
    monkeypatch.setattr(code, "open_code", lambda *given: made.append(given[1]["kernel"]) or real(*given))
    rows = analysis.variants
    assert list(rows["rf_w"].fillna(0)) == [5, 9, 0] * 2
    assert list(rows["jump_w"].fillna(0)) == [1, 1, 0, 2, 2, 0]
    assert list(rows["holds"]) == [True, True, False] * 2
    assert "negative dimension" in rows["reason"][2]
    assert len([kernel for kernel in made if kernel > 0]) == len({kernel for kernel in made if kernel > 0})


def test_a_sweep_needs_consent_too(write, monkeypatch):
    monkeypatch.delenv("RFREPORT_TRUST_CODE", raising=False)
    write("model.py", PLAIN.format(kernel=3))
    with pytest.raises(rfreport.InputError, match="trust"):
        rfreport.analyze(write("net.yaml", CONFIG))
