"""Recurrent layers and spectrograms, against Keras's own shapes, weights and gradients."""

import numpy as np
import pytest

from tests.frameworks.test_keras import Kit, analyses, check_shape_and_weights

tf = pytest.importorskip("tensorflow")


@pytest.fixture(params=["keras", "tf_keras"])
def kit(request):
    return Kit(request.param)


def spectrogram(k, **options):
    if not k.is_3:
        pytest.skip("only Keras 3 has it")
    return k.STFTSpectrogram(frame_length=6, frame_step=2, window=None, **options)


SEQUENCES = {
    "lstm": lambda k: k.LSTM(3, return_sequences=True),
    "gru": lambda k: k.GRU(3, return_sequences=True),
    "gru with one bias": lambda k: k.GRU(3, return_sequences=True, reset_after=False),
    "rnn with no bias": lambda k: k.SimpleRNN(3, return_sequences=True, use_bias=False),
    "both ways": lambda k: k.Bidirectional(k.LSTM(3, return_sequences=True)),
    "both ways, summed": lambda k: k.Bidirectional(k.GRU(3, return_sequences=True), merge_mode="sum"),
    "spectrogram": spectrogram,
    "complex spectrogram": lambda k: spectrogram(k, mode="stft", padding="same", fft_length=16),
}


@pytest.mark.parametrize("name", SEQUENCES)
def test_a_sequence_reads_what_its_gradient_shows(kit, name, tmp_path):
    model = kit.chain((20, 2), kit.Conv1D(2, 3), SEQUENCES[name](kit), kit.Conv1D(2, 2, name="head"))
    signal = tf.constant(np.random.default_rng(0).normal(size=(1, 20, 2)), tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(signal)
        value = model(signal)[0, 3]
    (read,) = np.nonzero(np.abs(tape.gradient(value, signal).numpy()[0]).sum(axis=-1))
    for analysis in analyses(model, tmp_path):
        check_shape_and_weights(model, analysis)
        assert analysis.locate("head", 3).box == ((read.min(), read.max()),)


def encoder_and_decoder(k):
    def run(x):
        _, *state = k.LSTM(3, return_state=True)(x)
        return k.LSTM(3, return_sequences=True)(x, initial_state=state)

    return [run]


def called_twice(k):
    return [k.GRU(2, return_sequences=True)] * 2


WHOLE = {
    "last step": lambda k: [k.LSTM(3), k.Dense(2)],
    "backward": lambda k: [k.GRU(3, go_backwards=True)],
    "last steps of both ways": lambda k: [k.Bidirectional(k.SimpleRNN(3)), k.Dense(2)],
    "encoder and decoder": encoder_and_decoder,
    "called twice": called_twice,
}


@pytest.mark.parametrize("name", WHOLE)
def test_last_states_and_shared_cells(kit, name, tmp_path):
    model = kit.chain((20, 2), *WHOLE[name](kit))
    for analysis in analyses(model, tmp_path):
        check_shape_and_weights(model, analysis)


def test_a_map_whose_rows_are_steps(kit, tmp_path):
    model = kit.chain((10, 6, 1), kit.Conv2D(2, 3), kit.Reshape((8, 8)), kit.GRU(3), kit.Dense(2))
    for analysis in analyses(model, tmp_path):
        check_shape_and_weights(model, analysis)
        assert analysis.trace.macs == 8 * 4 * 9 * 2 + 8 * 3 * 3 * (8 + 3) + 3 * 2
