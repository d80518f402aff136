"""Compare rfreport with Keras on every model of `keras.applications`.

    python tests/frameworks/sweep_keras.py CACHE [--keras2] [NAME...]

What Keras measures is kept in the folder CACHE, so a second run only compares. `--keras2` needs tf_keras.
"""

import argparse
import contextlib
import inspect
import json
import sys
from collections import Counter
from importlib import import_module
from pathlib import Path

from keras_oracle import disagreements, measure, probe

USUAL_SIDE = 224  # for the models that take any size


def record(keras, name, saved, measured):
    keras.backend.clear_session()
    # Keras 3 can leave the weights unfilled, which saves most of the time.
    unfilled = getattr(keras, "StatelessScope", None)
    with unfilled(initialize_variables=False) if unfilled else contextlib.nullcontext():
        build = getattr(keras.applications, name)
        model = build(weights=None)
        if None in model.input_shape[1:]:
            keras.backend.clear_session()
            model = build(weights=None, input_shape=(USUAL_SIDE, USUAL_SIDE, 3))
    saved.write_text(model.to_json())
    measured.write_text(json.dumps(measure(model) | {"probes": probe(model, model.input_shape[1:-1], keras.layers)}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--keras2", action="store_true")
    options = parser.parse_intermixed_args()
    keras = import_module("tf_keras" if options.keras2 else "keras")
    folder = options.cache / keras.__name__
    folder.mkdir(parents=True, exist_ok=True)
    names = options.names or [name for name, _ in inspect.getmembers(keras.applications, inspect.isfunction)]
    for name in names:
        if not (folder / f"{name}.truth").exists():
            record(keras, name, folder / f"{name}.json", folder / f"{name}.truth")
            print(f"measured {name}", file=sys.stderr, flush=True)
    compared, wrong = Counter(), 0
    for name in names:
        faults, counts = disagreements(folder / f"{name}.json", json.loads((folder / f"{name}.truth").read_text()))
        print(f"{name}: {len(faults) or 'none'} wrong", *faults[:3], sep="\n    ", flush=True)
        compared += counts
        wrong += bool(faults)
    print(f"{len(names) - wrong} of {len(names)} models agree; compared: {dict(compared)}")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
