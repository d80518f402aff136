"""The images and fonts that a project's templates name."""

import re
from base64 import b64decode
from io import BytesIO

import pytest
from PIL import Image
from pypdf import PdfReader

from rfreport.errors import InputError
from rfreport.report.index import entry as index_entry
from rfreport.writers.documents import Style, index_document, report_document
from tests.report.cases import HOSTILE, study

IN_PAGE, IN_SHEET = "own/parts/glossary.html.j2", "own/custom.css"
USES = [
    (IN_PAGE, '<img alt="Ours" src="{}">'),
    (IN_PAGE, "<IMG SRC={}>"),
    (IN_PAGE, '<svg width="40" height="40"><image href="{}" width="33" height="33"/></svg>'),
    (IN_PAGE, """<p style="background: url('{}')">Ours</p>"""),
    (IN_SHEET, 'h1 {{ background: url("{}") }}'),
]


@pytest.fixture
def render(write, tmp_path):
    write("own/broken.png", "no picture")
    for path in ("own/logo.png", "outside.png"):
        Image.new("RGB", (33, 33), "teal").save(tmp_path / path)
    (tmp_path / "own/link.png").symlink_to(tmp_path / "outside.png")
    return lambda form, source="one_5x5": report_document(study(source), form, Style(tmp_path / "own"))


@pytest.mark.parametrize("file, text", USES)
def test_an_image_beside_the_templates_is_in_both_forms(file, text, render, write, tmp_path):
    write(file, text.format("logo.png"))
    assert b"/Width 33" in render("pdf")
    embedded = map(b64decode, re.findall(rb"data:image/png;base64,([\w+/=]+)", render("html")))
    assert (tmp_path / "own/logo.png").read_bytes() in embedded


@pytest.mark.parametrize("form", ["html", "pdf"])
@pytest.mark.parametrize("file, text", [USES[0], USES[-1]])
@pytest.mark.parametrize(
    "reference, cause",
    [
        ("lgo.png", "No such file"),
        ("broken.png", "no image"),
        ("../outside.png", "only files in"),
        ("link.png", "only files in"),
    ],
)
def test_one_that_cannot_be_loaded_is_an_error_with_its_line(reference, cause, file, text, form, render, write):
    path = write(file, "/* Ours */\n" + text.format(reference))
    with pytest.raises(InputError, match=cause) as caught:
        render(form)
    assert caught.value.where.file.endswith(path.name) and caught.value.where.line == 2


def test_a_pdf_reads_nothing_outside_the_folder_by_another_tag(render, write, tmp_path):
    write(IN_PAGE, f'<object data="{(tmp_path / "outside.png").as_uri()}"></object>')
    with pytest.raises(InputError, match="would lack"):
        render("pdf")


def test_comments_and_names_of_layers_name_no_file(render, write):
    write(IN_PAGE, '<!-- <img src="old.png"> --><p>url(text.png)</p>')
    write(IN_SHEET, "/* url(old.png) */")
    assert b"url(text.png)" in render("html", HOSTILE)


def test_the_links_of_the_index_stay_relative(write):
    style = Style(write(IN_SHEET, "").parent)
    document = index_document([index_entry(study("one_5x5"))], {}, "pdf", style, "report.pdf")
    links = {note.get_object()["/A"]["/URI"] for note in PdfReader(BytesIO(document)).pages[0]["/Annots"]}
    assert links == {"./one_5x5/report.pdf"}
