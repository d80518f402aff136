"""`input.tensors`: shapes in terms of the input size."""

import pytest

import rfreport
from rfreport.config import source
from rfreport.config.tensors import main_tensor, parse_tensors


def parsed(text, tmp_path):
    path = tmp_path / "tensors.yaml"
    path.write_text(text)
    return parse_tensors(source.load(path), None)


def test_lengths_are_computed_from_the_size(tmp_path):
    step, image, depth, scalar = parsed(
        """
        step: {shape: [1], dtype: torch.long}
        image: [1, H, W, 3]
        depth: [1, 1, H // 4, max(W - 50, 2) * 2]
        dropped: null
        scalar: []
        """,
        tmp_path,
    )
    assert [it.shape((30, 40)) for it in (step, image, depth, scalar)] == [(1,), (1, 30, 40, 3), (1, 1, 7, 4), ()]
    assert (step.dtype, image.dtype) == ("int64", None)
    assert main_tensor([step, image, depth], None) is image


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("x: [B, 3, H, W]", 1, "`B` means nothing in a shape"),
        ("x: [1, 3, h, w]", 1, "the input size is H and W"),
        ("x: 1x3xHxW", 1, "give a list"),
        ("x: {shape: [1, W], dtype: flaot32}", 1, "did you mean `float32`"),
        ("x: {dtype: int64}", 1, "`shape` is missing"),
        ("x: [1, 3, 8, 8]", 1, "no tensor follows the input size"),
        ("x: [1, 1, H]", 1, "its axes are plain letters"),
        ("x: [1, 4, H // 8, W // 8]", 1, "its axes are plain letters"),
        ("x: [1, W]\ny: [1, H, W]", 2, "uses H, but the input `x` has no such axis"),
        ("x: [1, W]\ny: [1, W / 4]", 2, "comes to 15/2; write `//`"),
        ("x: [1, W]\ny: [1, W // 64]", 2, "comes to 0"),
        ("x: [-1, W]", 1, "a length is a whole number from 1"),
    ],
)
def test_a_bad_shape_names_its_line_and_cause(text, line, cause, tmp_path):
    with pytest.raises(rfreport.InputError, match=cause) as caught:
        tensors = parsed(text, tmp_path)
        size = (30,) * len(main_tensor(tensors, None).letters)
        for tensor in tensors:
            tensor.shape(size)
    assert caught.value.where.line == line


def test_a_list_of_layers_takes_no_tensors():
    with pytest.raises(rfreport.InputError, match="`tensors` is for PyTorch modules"):
        rfreport.analyze("alexnet", tensors={"x": [1, 3, "H", "W"]})
