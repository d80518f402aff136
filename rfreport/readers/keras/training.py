"""Which layers of a Keras model run as in training even when the model predicts.

A call's `training` argument holds for that layer, and for the layers nested in it that are given none. Keras 3 never
puts the earlier value back, so there it also holds for the layers that run later. Before 3.16, `predict` overrode
the argument, and Keras wrote `training=True` on its own for every preprocessing layer.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from rfreport.readers.keras.description import Arguments, KerasLayer

_ARGUMENT_WINS_SINCE = (3, 16)
_SAME_IN_TRAINING = ("Resizing", "CenterCrop")


class TrainingMode:
    def __init__(self, model: KerasLayer, version: tuple[int, ...] | None) -> None:
        in_keras_3 = any(layer.in_keras_3 for layer in model.walk())
        self._overridden = in_keras_3 and version is not None and version < _ARGUMENT_WINS_SINCE
        self._lasts = in_keras_3 and not self._overridden
        self._training = False

    @contextmanager
    def during(self, layer: KerasLayer, arguments: Arguments) -> Iterator[bool]:
        """Whether this call runs as in training."""
        before, given = self._training, arguments.kwargs.get("training")
        if given is not None and not self._written_by_keras(layer):
            self._training = bool(given)
        yield self._training
        if not self._lasts:
            self._training = before

    def _written_by_keras(self, layer: KerasLayer) -> bool:
        augments = layer.kind.startswith(("Rand", "AugMix", "Pipeline"))
        return layer.kind in _SAME_IN_TRAINING or (augments and self._overridden)
