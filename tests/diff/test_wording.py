"""A diff as people read it, in each of its forms."""

import re
from html import unescape

import pytest
from pypdf import PdfReader

from tests.diff.networks import conv

FORMS = ("txt", "md", "html", "pdf")
BLOCKS = {"res": {"layers": [conv("a"), conv("b", 1), {"name": "add", "type": "add", "from": ["b", "input"]}]}}


@pytest.fixture
def read(cli, tmp_path):
    """The words that a reader sees at first, without markup."""

    def words(old, new, form="txt"):
        path = tmp_path / f"diff.{form}"
        cli("diff", old, new, "-o", path)
        text = " ".join(page.extract_text() for page in PdfReader(path).pages) if form == "pdf" else path.read_text()
        if form == "html":
            text = re.sub(r"<(head|details)>.*?</\1>|<wbr>", "", text, flags=re.DOTALL)
            text = unescape(re.sub("<.*?>", " ", text))
        return " ".join(re.sub("[`*|]", "", text).split())

    return words


def stages(config, name, *repeats):
    layers = [{"name": f"s{index}", "block": "res", "repeat": count} for index, count in enumerate(repeats)]
    return config(name, layers, blocks=BLOCKS)


@pytest.mark.parametrize("form", FORMS)
def test_each_run_of_layers_that_come_or_go_is_one_line(form, config, read):
    text = read(stages(config, "old", 2, 2, 9), stages(config, "new", 22, 5, 2), form)
    assert "60 layers (20 blocks, each of 2 conv, 1 add), after s0.1.add" in text
    assert "9 layers (3 blocks, each of 2 conv, 1 add), after s1.1.add" in text
    assert "21 layers (7 blocks, each of 2 conv, 1 add), after s2.1.add" in text
    assert "s0.2.a … s0.21.add" in text and "conv, kernel 1" not in text


def test_programs_get_each_layer_of_a_run(config, diff):
    assert len(diff(stages(config, "old", 2), stages(config, "new", 22))["causes"]) == 60


def test_an_edit_among_added_layers_stays_in_sight(config, read):
    added = [conv(f"x{index}", 5) for index in range(8)]
    text = read(config("old", [conv("a"), conv("z")]), config("new", [conv("a"), *added, conv("z", stride=2)]))
    assert "8 layers (each conv, kernel 5, pad 2), after a" in text and "stride 1 → 2" in text


def test_effects_are_in_words(config, read):
    old = config("old", [conv("a", 5), conv("b", 3), conv("c", 3), conv("d", 1, pad=0)])
    text = read(old, config("new", [conv("a", 3), conv("b", 5), conv("c", 3), conv("d", 1, pad=0)]))
    assert "MACs shift between these layers but their sum stays" in text and "+0" not in text
    text = read(old, config("new", [conv("a", 7), conv("b", 7), conv("c", 3), conv("d", 1, pad=0)]))
    assert "field 5 → 7 in the first layer and 9 → 15 in the last" in text
    assert "padding first 2 → 3 at a and last 1 → 3 at b (2 of 4 layers)" in text


def test_a_key_that_one_side_lacks(config, read, diff):
    old, new = config("old", [conv("a", channels=8)]), config("new", [conv("a")])
    assert "channels left out (was 8)" in read(old, new)
    assert "channels 8 (was left out)" in read(new, old)
    assert diff(old, new)["causes"][0]["text"] == "channels 8 → unset"


def test_totals_of_a_volume_have_every_axis_and_millimetres(config, read):
    volume = {"channels": 1, "sizes": ["16x16x16"], "spacing": [2, 0.5, 0.5]}
    text = read(config("old", [conv("a")], input=volume), config("new", [conv("a", 5)], input=volume))
    assert "16x16x16 (same)" in text and "3 (6x1.5x1.5 mm) → 5 (10x2.5x2.5 mm)" in text


@pytest.mark.parametrize("form", FORMS)
def test_every_network_is_listed_before_the_first_section(form, config, read, tmp_path):
    for index in range(22):
        config(f"old/gone{index}_", [conv("a")])
        config(f"new/fresh{index}_", [conv("a")])
    config("old/kept", [conv("a")])
    config("new/kept", [conv("a", 5)])
    listed = read(tmp_path / "old", tmp_path / "new", form).partition("Layers:")[0]
    assert "1 changed, 22 added, 22 removed" in listed and "kept changed 3 → 5" in listed
    assert all(f"gone{index}_ removed" in listed and f"fresh{index}_ added" in listed for index in range(22))


@pytest.mark.parametrize("form", FORMS)
def test_an_unreadable_config_comes_first_and_is_no_lack_of_changes(form, config, read, tmp_path):
    for name in ("old/same", "new/same", "old/bad"):
        config(name, [conv("a")])
    config("new/bad", [{"type": "cnov"}])
    text = read(tmp_path / "old", tmp_path / "new", form)
    assert text.index("unknown type") < text.index("1 could not be read, 1 unchanged") and "No changes" not in text


@pytest.mark.parametrize("form", FORMS)
def test_a_new_error_comes_before_the_figures(form, config, read):
    text = read(config("old", [conv("a")]), config("new", [conv("a", 99, pad=0)]), form)
    assert text.index("New error: does-not-fit") < text.index("Layers:")


def test_markdown_keeps_the_code_spans_of_an_error(cli, config, tmp_path):
    config("old/bad", [conv("a")])
    config("new/bad", [{"type": "cnov"}])
    text = cli("diff", tmp_path / "old", tmp_path / "new", "--format", "markdown").stdout
    assert "unknown type `cnov`: did you mean `conv`?" in text
