def test_a_sorted_table_without_sources_shows_no_change(cli, write):
    layers = "[{name: z, type: conv, kernel: 3}, {name: a, type: conv, kernel: 3}]"
    config = write("net.yaml", f"input: {{sizes: 32, channels: 4}}\nlayers: {layers}")
    heading, *rows = (line.split(",") for line in cli("show", config, "--format", "csv").stdout.splitlines())
    table = write("sorted.csv", "".join(",".join(row[:3] + row[4:]) + "\n" for row in (heading, *sorted(rows))))
    result = cli("diff", config, table, "--exit-code")
    assert result.exit_code == 0, result.stdout
