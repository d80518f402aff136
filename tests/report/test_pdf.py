"""What the PDFs say, and that nothing in them is clipped or overlaps."""

import re
import subprocess
import sys
import warnings
from functools import cache
from io import BytesIO

import numpy as np
import pytest
from pypdf import PdfReader
from pypdfium2 import PdfDocument

from rfreport.report.index import entry as index_entry
from rfreport.writers.documents import FontWarning, Style, index_document, report_document
from tests.report.cases import HARD, HOSTILE, MARKUP, conv, network, residual, study

LETTER_MARGIN = 51


@cache
def shipped(name):
    return report_document(study(name), "pdf", Style())


def pages(document):
    return [" ".join(page.get_textpage().get_text_range().split()) for page in PdfDocument(document)]


def bookmarks(document):
    return [item.title for item in PdfReader(BytesIO(document)).outline if not isinstance(item, list)]


@pytest.fixture(scope="module")
def tightest(tmp_path_factory):
    """The shorter paper and the wider font."""
    sheet = tmp_path_factory.mktemp("style") / "dejavu.css"
    sheet.write_text('html { font-family: "DejaVu Sans" } @page { font-family: "DejaVu Sans" }')
    return Style(sheet, "letter")


def assert_tidy(document):
    """The ink of every character lies between the margins, and clear of that of every other."""
    for number, page in enumerate(PdfDocument(document), 1):
        text, (width, height) = page.get_textpage(), page.get_size()
        inked = [index for index, char in enumerate(text.get_text_range()) if char.strip()]
        boxes = np.array([text.get_charbox(index) for index in inked])
        order = boxes[:, 1].argsort()
        left, bottom, right, top = boxes[order].T
        faults = (left < LETTER_MARGIN - 1) | (right > width - LETTER_MARGIN + 1) | (bottom < 10) | (top > height - 10)
        for step in range(1, min(400, len(left))):
            across = np.minimum(right[step:], right[:-step]) - np.maximum(left[step:], left[:-step])
            faults[step:] |= (across > 1.5) & (np.minimum(top[step:], top[:-step]) - bottom[step:] > 1.5)
        places = [text.get_text_range(max(inked[index] - 20, 0), 21) for index in order[faults][:3]]
        assert not places, f"on page {number}"


def test_the_check_for_tidiness_can_fail(write):
    for fault in (".tile { margin-right: -80pt }", "h1 { margin-left: -20pt }"):
        with pytest.raises(AssertionError):
            assert_tidy(report_document(study(HARD["nothing fits"]), "pdf", Style(write("bad.css", fault), "letter")))


def test_page_one_is_enough_to_decide_on():
    first = pages(shipped("resnet50_dilated"))[0]
    for expected in (
        "ResNet-50, last stage dilated",
        "224x224 14 16 427 191% 25,557,032 6,208,618,496",
        "480x640 30x40 16 427 89% x 67%",
        "was 32",
        "was 4.09G",
        "layer4.0.downsample.0 EDITED stride 2 → 1",
        "input 224",
        "baseline 427",
        "the usual TensorFlow port first differs at conv1",
        "At 321x321 it changes nothing",
        "uneven-padding",
    ):
        assert expected in first


@pytest.mark.parametrize(("port_to", "title"), [(None, "PyTorch"), ("caffe", "Caffe"), ("none", None)])
def test_page_one_speaks_of_the_chosen_port(port_to, title):
    layers = [{"name": "up", "type": "deconv", "kernel": 3, "stride": 2, "pad": "same"}]
    config = {"framework": "tensorflow", "port_to": port_to, "input": {"sizes": [16]}, "layers": layers}
    text = " ".join(pages(report_document(study(config), "pdf", Style())))
    assert re.findall(r"Port to (\w+)", text) == ([title] if title else [])
    assert f"Exact in {title or 'PyTorch'}" in text


def test_bookmarks_and_running_heads():
    document = shipped("resnet50_dilated")
    assert bookmarks(document) == [
        "ResNet-50, last stage dilated",
        "What changed, layer by layer",
        "Where the parameters and MACs go at 224x224",
        "What a unit sees at 224x224",
        "Layers at 224x224",
        "Layers at the other sizes",
        "The field, from the top down at 224x224",
        "Convention check",
        "Input sizes and tiling",
        "Glossary",
    ]
    texts = pages(document)
    assert len(texts) <= 12
    for number, text in enumerate(texts, 1):
        assert "ResNet-50, last stage dilated" in text
        assert f"{number} / {len(texts)}" in text
        assert ("Operation" in text and "Layers at" in text) or "+bn" not in text


def test_a_row_reads_as_one_line():
    text = " ".join(pages(shipped("resnet50_dilated")))
    assert "conv1 conv k7 s2 p3 +bn +relu 64 112 2 7 0.5 9,536 118,013,952" in text


def test_a_size_that_fails_is_shown_as_such():
    text = " ".join(pages(shipped("alexnet")))
    assert "224x224 – – – – – –" in text and "At 224x224, fc6 does not fit" in text
    assert "227x227 1 32 355 156% 60,965,224" in text
    assert "fc6 Output 1 fails" in text
    assert "pool1 k3 s2 54 26 26 27 27 26" in text
    assert "conv1 k11" not in text, "only the layers that differ are in the convention check"
    assert "26 windows" in text and "27 windows" in text


@pytest.mark.parametrize("sizes", [[224], [224, 227, "480x640"]])
def test_two_layers_take_two_pages_and_no_empty_section(sizes, tightest):
    pool = {"name": "b", "type": "maxpool", "kernel": 3, "stride": 2, "pad": 1}
    document = report_document(study(network([conv("a", 7, stride=2), pool], sizes)), "pdf", tightest)
    assert len(pages(document)) <= 2
    assert not [title for title in bookmarks(document) if title.startswith(("What changed", "Where"))]


SAID = {
    "volume": "It also has context with no bound",
    "signal": "6241.5 ms",
    "many outputs": "All outputs and sizes",
    "nothing fits": "first does not fit",
    "no local field": "no layer has a local field",
    "unknown layer": "odd is not understood",
    "upper bound": "≤ marks an upper bound",
    "long names": "varies by position",
    "gated": "5*",
}


@pytest.mark.filterwarnings("ignore::rfreport.writers.documents.FontWarning")
@pytest.mark.parametrize("case", HARD)
def test_hard_cases_are_tidy(case, tightest):
    subject = study(HARD[case])
    document = report_document(subject, "pdf", tightest)
    assert_tidy(document)
    texts = pages(document)
    assert SAID.get(case, "Field") in texts[0]
    assert "TensorFlow port" in texts[0]
    assert not subject.findings or re.search("[Ff]indings|ERROR", texts[0])
    unbroken = "".join(texts).replace(" ", "")
    assert all(node.name in unbroken for node in subject.analyses[0].trace.layers)


def test_a_thousand_layers_are_all_there(tightest):
    subject = study(residual(333))
    text = " ".join(pages(report_document(subject, "pdf", tightest)))
    rows = re.findall(r"(\S+) (?:conv k3|add \d)", text)
    assert rows == [node.name for node in subject.analyses[0].trace.layers]
    assert len(rows) > 1000


def test_markup_in_names_stays_text(tightest):
    document = report_document(study(HOSTILE), "pdf", tightest)
    assert_tidy(document)
    assert f"{MARKUP}13".replace(" ", "") in "".join(pages(document)).replace(" ", "")
    assert bookmarks(document)[0] == PdfReader(BytesIO(document)).metadata.title == f"{MARKUP}99"


def test_paper():
    sizes = [
        PdfReader(BytesIO(report_document(study("one_5x5"), "pdf", Style(paper=it)))).pages[0].mediabox
        for it in ("a4", "letter")
    ]
    assert [(round(box.width), round(box.height)) for box in sizes] == [(595, 842), (612, 792)]


def test_another_process_in_another_folder_gives_the_same_bytes(cli, tmp_path):
    command = [sys.executable, "-m", "rfreport", "build", "alexnet", "-o", "out", "--format", "html,pdf"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    cli("build", "alexnet", "-o", tmp_path / "here", "--format", "html,pdf")
    for page in ("alexnet/report.pdf", "alexnet/report.html"):
        assert (tmp_path / "out" / page).read_bytes() == (tmp_path / "here" / page).read_bytes()


def test_missing_glyphs_give_one_hint(caplog):
    unassigned = "\u0378\u0379"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        report_document(study(network([conv(unassigned)], title=unassigned)), "pdf", Style())
    (hint,) = [str(warning.message) for warning in caught if warning.category is FontWarning]
    assert "U+0378" in hint and "apt-get install" in hint
    assert not caplog.records


def test_the_index(tightest):
    entries = [index_entry(study(source)) for source in ("vgg16", "alexnet", HARD["volume"] | {"title": MARKUP})]
    document = index_document(entries, {"broken": "broken.yaml:3: unknown key `kernal`"}, "pdf", tightest, "report.pdf")
    assert_tidy(document)
    (text,) = pages(document)
    assert "224x224 7 32 212 95% 138M 15.5G matches" in text
    assert "broken broken.yaml:3: unknown key kernal" in text
    links = [note.get_object()["/A"]["/URI"] for note in PdfReader(BytesIO(document)).pages[0]["/Annots"]]
    assert "./vgg16/report.pdf" in links


def test_a_long_index_lists_every_network(tightest):
    entry = index_entry(study("vgg16"))
    names = [f"variant{number:03}" for number in range(150)]
    document = index_document([entry | {"name": name} for name in names], {}, "pdf", tightest, None)
    assert re.findall(r"(variant\d+) 224x224 7 32 212", " ".join(pages(document))) == names


@pytest.mark.parametrize("old, new", [("resnet50", "resnet50_dilated"), ("unet3d", "wavenet")])
def test_a_diff(old, new, cli, tmp_path, tightest):
    cli("diff", old, new, "-o", tmp_path / "diff.pdf", "--templates", tightest.templates, "--paper", "letter")
    document = (tmp_path / "diff.pdf").read_bytes()
    assert_tidy(document)
    first = pages(document)[0]
    assert f"{old} → {new}" in first
    if old == "resnet50":
        for expected in (
            "7 → 14 32 → 16 427 (same)",
            "before 427",
            "after 427",
            "4.1.conv2 EDITED dilation 1 → 2",
        ):
            assert expected in first
