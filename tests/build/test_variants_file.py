"""variants.csv is a report's file like the others."""

from pathlib import Path

import pytest

PLAIN = "input: {channels: 1, sizes: [16]}\nparams: {k: 3, c: 1}\nlayers: [{type: conv, kernel: $k, channels: $c}]\n"
SWEEP = "sweep: {k: [3, 0, 99]}\n"
FILE = Path("reports/net/variants.csv")


@pytest.mark.parametrize("cached", [True, False])
def test_it_comes_and_goes_with_the_sweep(here, cached):
    here.put("configs/net.yaml", PLAIN + SWEEP)
    here.build()
    first = FILE.read_text()
    assert [line.split(",")[0] for line in first.splitlines()] == ["k", "3", "0", "99"]
    assert "1 up to date" in here.build().stdout
    FILE.unlink()
    assert "variants.csv" in here.build("--check", status=1).stdout
    here.build()
    assert FILE.read_text() == first

    here.put("configs/net.yaml", "# Moves every line.\n" + PLAIN + SWEEP.replace("99", "99, 5"))
    here.build("--check", status=1)
    here.build()
    assert FILE.read_text().startswith(first)

    here.put("configs/net.yaml", PLAIN)
    if not cached:
        here.forget()
    assert "variants.csv" in here.build("--check", status=1).stdout
    assert "there is no `sweep` any more" in here.build().stderr
    assert not FILE.exists()
    here.build("--check")


def test_it_goes_with_its_report(here):
    here.net("configs/other.yaml")
    config = here.put("configs/net.yaml", PLAIN + SWEEP)
    here.build()
    config.unlink()
    here.build()
    assert not FILE.parent.exists()


def test_a_users_file_of_that_name_stays(here):
    here.put("configs/net.yaml", PLAIN)
    here.put(FILE, "mine\n")
    here.build()
    here.build("--check")
    here.put("configs/net.yaml", PLAIN + SWEEP)
    assert "did not write this" in here.build(status=2).stderr
    assert FILE.read_text() == "mine\n"


def test_workers_give_the_same_bytes(here):
    here.put("configs/net.yaml", PLAIN + f"sweep: {{k: {list(range(21))}, c: {list(range(1, 21))}}}\n")
    here.build()
    here.build("--jobs", 2, "-o", "shared")
    assert Path("shared/net/variants.csv").read_bytes() == FILE.read_bytes()


def test_quoted_values_reach_the_page_as_text(here):
    here.put("configs/net.yaml", PLAIN + 'sweep: {k: ["3", "=1+1", "<b>"]}\n')
    here.build("--format", "csv,html")
    assert [line.split(",")[0] for line in FILE.read_text().splitlines()] == ["k", "3", "'=1+1", "<b>"]
    assert "&lt;b&gt;" in FILE.with_name("report.html").read_text()
