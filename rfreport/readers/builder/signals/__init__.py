"""Signals and sequences: frames, spectra, and what is carried from step to step."""
