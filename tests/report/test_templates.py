"""A project's own templates, and what rendering may read."""

import re
import subprocess
import sys
from io import BytesIO

import pytest
from pypdf import PdfReader

from rfreport.errors import InputError
from rfreport.files import package_folder
from rfreport.writers.documents import Style, report_document
from tests.report.cases import study


def render(templates, form="html"):
    return report_document(study("one_5x5"), form, Style(templates))


def test_a_template_can_extend_the_one_that_it_replaces(write):
    path = write(
        "own/report.html.j2",
        """
        {% extends "shipped/report.html.j2" %}
        {% block glossary %}
        <p>Internal: {{ report.design.name }} has a field of {{ report.main.lead.field }}</p>
        {% endblock %}
        """,
    )
    html = render(path.parent).decode()
    text = " ".join(page.extract_text() for page in PdfReader(BytesIO(render(path.parent, "pdf"))).pages)
    for document in (html, text):
        assert "Internal: one_5x5 has a field of 5" in document
        assert "Convention check" in document and "Multiply-adds" not in document


@pytest.mark.parametrize("as_folder", [True, False])
def test_a_stylesheet_comes_after_the_shipped_ones(as_folder, write):
    path = write("own/custom.css", "h1 { color: teal } /* </style> */")
    html = render(path.parent if as_folder else path).decode()
    assert html.index(".kicker") < html.index("h1 { color: teal }") < html.index("</style>")
    assert html.count("</style>") == 1


@pytest.mark.parametrize(
    "fault, cause",
    [
        ("{% if %}", "Expected an expression"),
        ("{{ report.nothing }}", "no attribute 'nothing'"),
        ('{% include "../secret.txt" %}', "TemplateNotFound"),
        ("{{ report.__class__.__init__ }}", "unsafe"),
    ],
)
def test_a_broken_template_is_named_with_its_line(fault, cause, write, tmp_path):
    write("secret.txt", "secret")
    path = write("own/parts/glossary.html.j2", f"<p>Fine</p>\n{fault}\n")
    with pytest.raises(InputError, match=cause) as caught:
        render(tmp_path / "own")
    assert str(caught.value).startswith(f"{path}:2: ")


def test_without_pango_html_works_and_pdf_says_what_to_install():
    script = """
import cffi, sys
def refuse(*_): raise OSError("cannot load library")
cffi.FFI.dlopen = refuse
from rfreport.analysis import Study
from rfreport.readers.design import load
from rfreport.writers.documents import MissingLibraryError, Style, report_document
study = Study(load("one_5x5"))
assert report_document(study, "html", Style()).startswith(b"<!DOCTYPE html>") and "weasyprint" not in sys.modules
try:
    report_document(study, "pdf", Style())
except MissingLibraryError as error:
    print(error)
"""
    printed = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    assert printed.startswith("PDF needs") and "apt-get install libpango" in printed


def test_own_macros_need_not_know_the_plots(cli, write, tmp_path):
    shipped = (package_folder("templates") / "parts/macros.html.j2").read_text(encoding="utf-8")
    without = re.sub(r'  "(front|holding|failing|series|ring|backing)[^\n]*\n', "", shipped).replace(
        "var(--line)", "teal"
    )
    house = write("house/parts/macros.html.j2", without).parents[1]
    result = cli("build", "two_3x3", "one_7x7", "-o", tmp_path / "out", "--format", "html", "--templates", house)
    assert result.exit_code == 0, result.output
    index = (tmp_path / "out/index.html").read_text(encoding="utf-8")
    assert "field against its MACs" in index and 'stroke="teal"' in index
