"""The tables: each column is declared once, and each table is a DataFrame of exact values."""
