"""The names of the files in an output folder."""

from pathlib import Path

from rfreport.text import printable

LAYERS_FILE = "layers.csv"
FINDINGS_FILE = "findings.csv"
TABLE_FILES = (LAYERS_FILE, "conventions.csv", "ports.csv", FINDINGS_FILE)
VARIANTS_FILE = "variants.csv"  # only of a config with a `sweep`
REPORT_PAGES = {"html": "report.html", "pdf": "report.pdf"}
SOURCE_FILE = ".rfreport-source"
SUMMARY = "summary.csv"
INDEX_PAGES = {"html": "index.html", "pdf": "index.pdf"}
ATTRIBUTES_FILE = ".gitattributes"
DEFAULT_OUTPUT = "reports"
CACHE_FOLDER = ".rfreport"


def is_safe(name: str) -> bool:
    """Whether a report's name makes one plain folder inside the output folder."""
    plain = name == printable(name) and not set(name) & set("/\\") and Path(name).name == name
    return plain and name[:1] not in ("", ".") and name.lower() not in (SUMMARY, *INDEX_PAGES.values())
