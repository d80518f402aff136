"""The images and fonts that a project's templates refer to. They go into the document, which is one file."""

import re
from base64 import b64encode
from html import unescape
from io import BytesIO
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname
from xml.etree import ElementTree

from PIL import Image

from rfreport.errors import InputError, Position
from rfreport.files import note_read

_REFERENCE = r"""(?P<reference>"[^"]*"|'[^']*'|[^\s"'>)]+)"""
# The first choices match what is to be passed over.
_IN_PAGE = re.compile(
    r"<!--.*?-->|<script\b.*?</script>"
    r"""|(?P<css><style\b.*?</style>|\sstyle="[^"]*")"""
    rf"|(?P<before><(?:img|image)\b[^>]*?[\s:](?:src|href)\s*=\s*){_REFERENCE}",
    re.DOTALL | re.IGNORECASE,
)
_IN_CSS = re.compile(rf"/\*.*?\*/|@(?:import|namespace)[^;]*|(?P<before>\burl\(\s*){_REFERENCE}", re.DOTALL | re.I)
_FONT_SUFFIXES = (".ttf", ".otf", ".ttc", ".woff", ".woff2", ".eot")


def own_file(url: str, folder: Path | None) -> Path | None:
    """The path that a URL names, if that lies under the templates' folder."""
    parts = urlsplit(url)
    if not folder or parts.netloc or parts.scheme not in ("", "file"):
        return None
    path = (folder / url2pathname(parts.path)).resolve()
    return path if path.is_relative_to(folder) else None


def embedded(page: str, folder: Path) -> str:
    """The page, with a `data:` URL in place of each file that its images and its styles name."""

    def replace(match: re.Match[str]) -> str:
        if match["css"]:
            return embedded_in_css(match["css"], folder)
        url = match["before"] and _data_url(unescape(match["reference"]), folder)
        return f'{match["before"]}"{url}"' if url else match[0]

    return _IN_PAGE.sub(replace, page)


def embedded_in_css(css: str, folder: Path) -> str:
    def replace(match: re.Match[str]) -> str:
        url = match["before"] and _data_url(match["reference"], folder)
        return match["before"] + url if url else match[0]

    return _IN_CSS.sub(replace, css)


def _data_url(quoted: str, folder: Path) -> str | None:
    """None for a reference that needs no file."""
    reference = quoted.strip("\"'").strip()
    if reference.lower().startswith(("data:", "#")):
        return None

    def refusal(reason: str) -> InputError:
        return InputError(f"`{reference}` cannot be loaded: {reason}", _place_of(reference, folder))

    path = own_file(reference, folder)
    if not path:
        raise refusal("only files in the templates' folder are read; copy it there, and name it from there")
    note_read(path)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise refusal(f"{error.strerror}; put the file in the templates' folder, or mend the name") from None
    kind = _media_type(path, content)
    if not kind:
        raise refusal("it is no image or font; save it as PNG, JPEG or SVG")
    return f"data:{kind};base64,{b64encode(content).decode()}"


def _media_type(path: Path, content: bytes) -> str | None:
    suffix = path.suffix.lower()
    if suffix in _FONT_SUFFIXES:
        return f"font/{suffix[1:]}"
    try:
        if suffix == ".svg":
            ElementTree.fromstring(content)
            return "image/svg+xml"
        with Image.open(BytesIO(content), formats=("PNG", "JPEG", "GIF", "WEBP", "BMP", "ICO")) as image:
            image.load()
            return image.get_format_mimetype()
    except (OSError, ElementTree.ParseError):
        return None


def _place_of(reference: str, folder: Path) -> Position:
    """The first line of a template or stylesheet that holds it; the folder, if a template works it out."""
    for path in sorted([*folder.glob("*.css"), *folder.glob("*.j2"), *folder.glob("parts/*.j2")]):
        for number, line in enumerate(path.read_text(encoding="utf-8", errors="replace").splitlines(), 1):
            if reference in line:
                return Position(str(path), number).from_here()
    return Position(str(folder)).from_here()
