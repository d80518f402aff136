"""So that each timed run meets its model for the first time."""

import sys


def empty_caches() -> None:
    for name, module in list(sys.modules.items()):
        for key, value in vars(module).items() if name.startswith("rfreport") else ():
            if key != "keys_of":  # it describes the schema's classes, and is as much a one-off as an import
                getattr(value, "cache_clear", lambda: None)()
