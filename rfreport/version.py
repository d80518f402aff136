"""In a module of its own, since `rfreport` itself imports the Python interface."""

__version__ = "0.1.0"
