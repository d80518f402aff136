"""Measure each prototxt of a folder with pycaffe, whose Python may be as old as 3.6. sweep_caffe.py runs it."""

import json
import multiprocessing
import sys
from pathlib import Path

import caffe
import numpy as np


def measure(path):
    net = caffe.Net(str(path), caffe.TEST)
    # A batch norm keeps statistics, not parameters; shared weights have one address.
    weighted = [layer for layer in net.layers if layer.type != "BatchNorm"]
    params = sum({blob.data.ctypes.data: blob.count for layer in weighted for blob in layer.blobs}.values())
    tops = {name: tops[0] for name, tops in net.top_names.items() if name[0] == "l" and "split" not in name}
    shapes = {name: list(net.blobs[top].shape)[1:] for name, top in tops.items()}
    net.blobs["data"].data[...] = 1
    net.forward()
    probes, last = [], net.blobs["last"]
    for third in range(3):
        unit = [min(length * third // 2, length - 1) for length in last.data.shape[2:]]
        last.diff[...] = 0
        last.diff[(0, slice(None), *unit)] = 1
        net.backward()
        read = np.nonzero(np.abs(net.blobs["data"].diff[0]).sum(axis=0))
        box = [[int(axis.min()), int(axis.max())] for axis in read if len(axis)]
        probes.append({"unit": unit, "box": box, "pixels": len(read[0])})
    path.with_suffix(".truth").write_text(json.dumps({"params": params, "shapes": shapes, "probes": probes}))


if __name__ == "__main__":
    for prototxt in sorted(Path(sys.argv[1]).glob("*.prototxt")):
        # Caffe aborts on a network that it refuses.
        process = multiprocessing.Process(target=measure, args=(prototxt,))
        process.start()
        process.join()
