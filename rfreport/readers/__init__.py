"""Configs and model files to a Network."""
