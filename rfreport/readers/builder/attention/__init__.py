"""Attention: its two products, its masks, and which keys each query meets."""
