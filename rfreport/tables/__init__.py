"""The tables, with each column declared once."""
