"""`rfreport show` in a terminal."""

from tests.diff.networks import conv


def column(text, heading):
    heads, *rows = text.partition("\n\n")[0].splitlines()
    end = heads.index(heading) + len(heading)
    return [row[:end].split()[-1] for row in rows]


def test_totals_follow_the_layers_at_each_size(cli):
    lines = cli("show", "resnet50", "--size", "all").stdout.partition("\n\n")[2].splitlines()
    assert lines[0] == "Total at 224x224: 25,557,032 parameters, 4,089,184,256 MACs."
    assert len(lines) == 3


def test_a_column_groups_its_digits_in_one_way(cli, config):
    text = cli("show", config("net", [conv("a", channels=64), conv("b"), conv("c", 1, channels=2048)])).stdout
    assert column(text, "params") == ["1,792", "36,928", "133,120"]
    assert column(text, "channels") == ["64", "64", "2048"]


def test_empty_rows_after_an_ignored_misfit_have_a_reason(cli, config):
    path = config("net", [conv("a", 99, pad=0), conv("b")], ignore=[{"code": "does-not-fit", "reason": "never run"}])
    result = cli("show", path)
    assert result.exit_code == 0
    assert "Cells are empty in a and what depends on it: it does not fit at 32x32." in result.stdout
    assert "ignored (never run): does-not-fit: " in result.stdout and "unknown MACs" in result.stdout
    assert "Cells are empty" not in cli("show", path, "--format", "csv").output


def test_a_volumes_sizes_give_every_axis_in_show_and_diff(cli, config):
    def volume(name, stride):
        layers = [conv("a"), conv("b", stride=[1, 2, 2]), conv("c", stride=stride)]
        return config(name, layers, input={"channels": 1, "sizes": ["48x96x96"]})

    assert column(cli("show", volume("old", 1)).stdout, "out") == ["48x96x96", "48x48x48", "48x48x48"]
    assert "c: output 48x48x48 → 24x24x24" in cli("diff", volume("old", 1), volume("new", 2)).stdout


def test_the_ending_of_a_swept_parameter_is_no_axis(cli, config):
    layers = [conv("a") | {"kernel": "$stem_d", "channels": "$stem_w"}]
    path = config("net", layers, params={"stem_d": 1, "stem_w": 8}, sweep={"stem_d": [1, 3], "stem_w": [8]})
    text = cli("show", path, "--table", "variants").stdout
    assert (column(text, "stem_d"), column(text, "stem_w")) == (["1", "3"], ["8", "8"])
