"""A sweep's variants between revisions."""

import pytest

OLD = """
input: {channels: 1, sizes: [16]}
params: {k: 3}
layers: [{name: c, type: conv, kernel: $k}]
sweep: {k: [3, 5, 7]}
expect: {rf: {min: 5}}
"""


@pytest.fixture(params=["configs", "reports"])
def notes(request, write, cli, diff, tmp_path):
    def between(old, new):
        sides = []
        for name, text in (("old", old), ("new", new)):
            sides.append(write(f"{name}/net.yaml", text))
            if request.param == "reports":
                assert cli("build", sides[-1], "-o", tmp_path / name / "out", "--format", "csv").exit_code == 0
                sides[-1] = tmp_path / name / "out"
        found = diff(*sides)
        assert found["changed"] == bool(found["notes"])
        return [note["text"] for note in found["notes"]]

    return between


def test_the_order_of_a_sweep_is_no_change(notes):
    assert notes(OLD, OLD.replace("3, 5, 7", "7, 5, 3")) == []


def test_variants_come_and_go(notes):
    assert notes(OLD, OLD.replace("3, 5, 7", "5, 7, 9")) == [
        "Variants added: k 9.",
        "Variants removed: k 3.",
        "New on the Pareto front: k 9.",
    ]


def test_an_edit_that_only_a_variant_feels(notes):
    assert notes(OLD, OLD.replace("kernel: $k", "kernel: $k - 4 * ($k == 7)")) == [
        "Variants with other figures: k 7.",
        "Variants that no longer hold: k 7.",
        "Off the Pareto front: k 7.",
    ]


def test_a_sweep_is_added(notes):
    assert notes(OLD.partition("sweep")[0], OLD) == ["Variants added: k 3; k 5; k 7."]
