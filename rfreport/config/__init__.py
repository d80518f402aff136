"""YAML to checked values with positions: layers, blocks, `extends` and `override`."""
