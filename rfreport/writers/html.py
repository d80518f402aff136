"""The Jinja templates, with a project's own over the shipped ones."""

import re
import traceback
from base64 import b64encode
from collections.abc import Callable
from functools import cached_property, lru_cache
from hashlib import sha256
from pathlib import Path

from jinja2 import ChoiceLoader, FileSystemLoader, PrefixLoader, StrictUndefined, TemplateSyntaxError, pass_context
from jinja2.environment import Environment
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup, escape

from rfreport.errors import InputError, Position
from rfreport.files import note_read, package_folder
from rfreport.report import drawing, figures, growth, layer_table, listing, printed_labels
from rfreport.text import in_bytes, plural, printable
from rfreport.version import __version__
from rfreport.writers.colours import needs_light_page, palette

_STYLESHEETS = {
    "pdf": ("base.css", "print.css"),
    "html": ("base.css", "table.css", "explorer.css", "screen.css"),
}
_STYLED_FILES = ("*.css", "*.j2", "parts/*.j2")
_TABLE_SCRIPTS = ("page.js", "query.js", "sortable.js", "table.js")
_EXPLORER_SCRIPTS = ("regions.js", "footprints.js", "boards.js", "explorer.js")
_SCRIPTS = {"report.html.j2": (*_TABLE_SCRIPTS, *_EXPLORER_SCRIPTS), "index.html.j2": _TABLE_SCRIPTS}
_BETWEEN_PARTS = re.compile(r"(?<=[._/:])(?=[^\W\d_])")
_PAPERS = {"a4": "A4; margin: 46pt 42.6pt 44pt", "letter": "Letter; margin: 44pt 51pt 42pt"}


class Templates:
    """`own` is a project's folder, whose files replace the shipped ones of the same name, or one stylesheet to add."""

    def __init__(self, own: Path | None) -> None:
        if own and not own.exists():
            raise InputError("there is no such folder of templates or stylesheet; check the path", own)
        self._own = own if own and own.is_dir() else None
        self._added_sheet = self._own / "custom.css" if self._own else own
        self.folder = own and (self._own or own.parent).resolve()  # whose files a stylesheet may refer to
        # A project's files may come and go, so its environment is not kept.
        self._environment = _configured(SandboxedEnvironment, self._own) if self._own else _shipped()

    def stylesheet(self, form: str, paper: str) -> Markup:
        sheets = [*map(self._source, _STYLESHEETS[form]), f"@page {{ size: {_PAPERS[paper]} }}", self._added()]
        whole = "\n".join(sheets)
        # Each element of a PDF would inherit every variable, so they are written out there.
        whole = self._in_colour(whole) if form == "pdf" else f"{self._themes()}\n{whole}"
        return Markup(whole.replace("</", "<\\/"))

    def render(self, name: str, pdf: bool, **content: object) -> str:
        script = "" if pdf else "\n".join(map(self._source, (*_SCRIPTS.get(name, ()), "scroll.js")))
        digest = b64encode(sha256(script.encode()).digest()).decode()
        content |= {
            "pdf": pdf,
            "script": Markup(script),
            "digest": digest,
            "in_colour": self._in_colour if pdf else str,
        }
        try:
            return self._environment.get_template(name).render(content)
        except InputError:
            raise
        except Exception as error:
            if not self._own:
                raise
            cause = error.message if isinstance(error, TemplateSyntaxError) else f"{type(error).__name__}: {error}"
            message = f"a template fails ({cause}); mend it, or leave out `--templates`"
            raise InputError(message, _last_line_in(self._own, error)) from None

    @cached_property
    def _in_colour(self) -> Callable[[str], str]:
        return palette(f"{self._source('colours.css')}\n{self._added()}").written_out

    def _themes(self) -> str:
        own_files = [file for pattern in _STYLED_FILES for file in self._own.glob(pattern)] if self._own else []
        stays_light = needs_light_page("".join([self._added(), *map(_read, filter(Path.is_file, own_files))]))
        return "\n".join(map(self._source, ("colours.css",) if stays_light else ("colours.css", "dark.css")))

    def _added(self) -> str:
        return _read(self._added_sheet) if self._added_sheet and self._added_sheet.is_file() else ""

    def _source(self, name: str) -> str:
        own = self._own and self._own / name
        return _read(own if own and own.is_file() else package_folder("templates") / name)


def _last_line_in(folder: Path, error: Exception) -> Position:
    """Jinja puts the lines of templates into a traceback."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename.endswith(".j2") and Path(frame.filename).resolve().is_relative_to(folder.resolve()):
            return Position(frame.filename, frame.lineno or 0)
    return Position(str(folder))


class _OwnLoader(FileSystemLoader):
    def get_source(self, environment: Environment, template: str) -> tuple[str, str, Callable[[], bool]]:
        source, file, is_current = super().get_source(environment, template)
        note_read(Path(file))
        return source, file, is_current


def _read(path: Path) -> str:
    note_read(path)
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot be read ({error}); save it as UTF-8", path) from None


@pass_context
def _breakable(context: Context, text: str, longest_whole: int = 16, in_pdf: bool = False) -> Markup:
    """Lets a narrow column break long names between their parts, and not within one. In a PDF only with `in_pdf`."""
    if context["pdf"] and not in_pdf:
        return escape(text)
    words = (_BETWEEN_PARTS.split(word) if len(word) > longest_whole else [word] for word in text.split(" "))
    return Markup(" ").join(Markup("<wbr>").join(parts) for parts in words)


@lru_cache(maxsize=1)
def _shipped() -> Environment:
    return _configured(Environment, None)


def _configured(kind: type[Environment], own: Path | None) -> Environment:
    shipped = FileSystemLoader(package_folder("templates"))
    loaders = [_OwnLoader(own, encoding="utf-8-sig")] if own else []
    environment = kind(
        # `shipped/report.html.j2` lets a project's template extend the one that it replaces.
        loader=ChoiceLoader([*loaders, shipped, PrefixLoader({"shipped": shipped})]),
        autoescape=True,
        undefined=StrictUndefined,
        optimized=False,  # compiling takes longer than rendering
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {
        "breakable": _breakable,
        "figure": figures.figure,
        "sentence": lambda text: text[:1].upper() + text[1:],
        "on_axes": figures.on_axes,
        "plural": plural,
        "printable": printable,
        "rounded": figures.rounded,
        "in_bytes": in_bytes,
        "squeeze": figures.squeeze,
        "shortened": figures.shortened,
        "brief": figures.brief,
        "few": figures.few,
        "label_blocks": printed_labels.label_blocks,
        "tabbed": listing.tabbed,
        "evened": figures.evened,
        "base64": lambda text: b64encode(text.encode()).decode(),
    }
    environment.globals |= {"version": __version__, "comparison": growth.comparison, "PAGE_WIDTH": drawing.PAGE_WIDTH}
    environment.globals |= {"HEADS": layer_table.HEADS}
    return environment
