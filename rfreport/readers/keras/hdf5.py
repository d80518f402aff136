"""Prints the model description of an HDF5 file. Run as a script, since a damaged file can crash or hang libhdf5."""

import sys

if __name__ == "__main__":
    import h5py

    with h5py.File(sys.argv[1], "r", locking=False) as file:
        content = file.attrs.get("model_config", b"")
    sys.stdout.buffer.write(content.encode(errors="replace") if isinstance(content, str) else content)
