"""A network at one input size: shapes, fields and footprints."""
