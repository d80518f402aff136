"""Lists of numbers that could be read in two ways are read rightly, or refused."""

import pytest

from rfreport import InputError, analyze
from rfreport.readers.design import load

CONV = "layers: [{name: a, type: conv, kernel: 3, stride: 4}]\n"


@pytest.mark.parametrize(
    "given",
    [
        "{size: [480, 640]}",
        "{Size: [3, 480, 640], channels: 3}",
        "[480, 640]",
        "[3, 480, 640]",
        "[1, 3, 224, 224]",
    ],
)
def test_a_list_of_numbers_is_several_sizes_only_under_sizes(write, given):
    write("base.yaml", f"input: 32\n{CONV}")
    for network in (CONV, "extends: base.yaml"):
        with pytest.raises(InputError, match=r"net.yaml:1.*could be one size or"):
            analyze(write("net.yaml", f"input: {given}\n{network}"))


@pytest.mark.parametrize(
    ("given", "sizes"),
    [
        ("{sizes: [480, 640]}", [(480, 480), (640, 640)]),
        ("{sizes: [96,128]}", [(96, 96), (128, 128)]),
        ("{sizes: [224,256, 288]}", [(224, 224), (256, 256), (288, 288)]),
        ("{sizes: [8, 192]}", [(8, 8), (192, 192)]),
        ("{size: (480, 640)}", [(480, 640)]),
        ("[[480, 640]]", [(480, 640)]),
        ("[480x640, 32]", [(480, 640), (32, 32)]),
        ("[48]", [(48, 48)]),
    ],
)
def test_sizes_that_are_plain(write, given, sizes):
    assert load(write("net.yaml", f"input: {given}\n{CONV}")).sizes == sizes


def test_sizes_from_python():
    assert load({"input": {"size": (480, 640)}, "layers": ["relu"]}).sizes == [(480, 640)]
    assert load({"input": 8, "layers": ["relu"]}, size=[480, 640]).sizes == [(480, 640)]
    for given in ({"size": [480, 640]}, (3, 480, 640), {"shape": (3, 480, 640)}):
        with pytest.raises(InputError, match=r"sizes: \[480x640\]|image with its channels"):
            load({"input": given, "layers": ["relu"]})
    for size in ("4,096", "(4,096)", "480,640"):
        with pytest.raises(InputError, match="not an input size"):
            load({"layers": ["relu"]}, size=size)


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("input: {sizes: [4,096]}\n" + CONV, "`4096`"),
        ("input: {sizes: [1,280]}\n" + CONV, "`1280`"),
        ("input: {sizes: [720x1,280]}\n" + CONV, "`720x1280`"),
        ("input: {sizes: [512, 12,800]}\n" + CONV, "`12800`"),
        ("input: {sizes: [44,100], sample_rate: 44100}\n" + CONV, "`44100`"),
        ("input: {sizes: [8], sample_rate: 16,000}\n" + CONV, "`16000`"),
        ("input: 8\nlayers: [{type: conv, kernel: 3, channels: 1,024}]", "`1024`"),
        ("input: 8\nlayers: [{type: conv, kernel: [1,024]}]", "`1024`"),
        (
            "input: 8\nblocks: {b: {params: {n: 1}, layers: [{type: conv, kernel: 1, channels: $n}]}}\n"
            "layers: [{block: b, each: {n: [640, 1,280]}}]",
            "`1280`",
        ),
    ],
)
def test_a_thousands_separator_does_not_make_two_numbers(write, text, remedy):
    with pytest.raises(InputError, match=remedy):
        analyze(write("net.yaml", text))


def findings(write, sizes, more, size):
    found = analyze(write("net.yaml", f"input: {{sizes: {sizes}}}\n{CONV}{more}"), size=size).findings
    return set(zip(found["code"], found["severity"]))


@pytest.mark.parametrize(("sizes", "size"), [("[48x64]", "48x64"), ("[48, 64]", 48), ("[48, 64]", 64)])
def test_the_input_sizes_show_what_the_size_of_an_expect_or_ignore_means(write, sizes, size):
    more = "expect: {size: [48, 64], rf: 99}\nignore: {code: unread-input, size: [48, 64]}"
    assert {("expectation", "error"), ("unread-input", "ignored")} <= findings(write, sizes, more, size)


def test_an_expect_that_could_mean_either_is_refused(write):
    with pytest.raises(InputError, match="could be one size or 2"):
        findings(write, "[48, 64, 48x64]", "expect: {size: [48, 64], rf: 3}", 48)
