"""The Jinja templates, with a project's own over the shipped ones."""

import traceback
from base64 import b64encode
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

from jinja2 import ChoiceLoader, FileSystemLoader, PrefixLoader, StrictUndefined, TemplateSyntaxError
from jinja2.environment import Environment
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup

from rfreport import __version__
from rfreport.errors import InputError, Position
from rfreport.files import package_folder
from rfreport.report import drawing, figures, growth, layer_table
from rfreport.text import plural, printable

_PAPERS = {"a4": "A4; margin: 46pt 42.6pt 44pt", "letter": "Letter; margin: 44pt 51pt 42pt"}


@dataclass(frozen=True)
class Templates:
    environment: Environment
    folder: Path | None  # the project's own
    added_sheet: Path | None

    @classmethod
    def of(cls, own: Path | None) -> "Templates":
        if own and not own.exists():
            raise InputError("there is no such folder of templates or stylesheet; check the path", own)
        folder = own and (own if own.is_dir() else own.parent).resolve()
        if own and not own.is_dir():
            return cls(_environment(None), folder, own)
        added = own and own / "custom.css"
        return cls(_environment(own), folder, added if added and added.is_file() else None)

    def stylesheet(self, form: str, paper: str) -> Markup:
        sheets = [self._source("base.css"), self._source("print.css" if form == "pdf" else "screen.css")]
        sheets.append(f"@page {{ size: {_PAPERS[paper]} }}")
        if self.added_sheet:
            sheets.append(_read(self.added_sheet))
        return Markup("\n".join(sheets).replace("</", "<\\/"))

    def render(self, name: str, **content: object) -> str:
        script = "" if content["pdf"] else "\n".join(map(self._source, ("page.js", "table.js", "explorer.js")))
        digest = b64encode(sha256(script.encode()).digest()).decode()
        try:
            return self.environment.get_template(name).render(script=Markup(script), digest=digest, **content)
        except InputError:
            raise
        except Exception as error:
            if (where := self._own_line(error)) is None:
                raise
            cause = error.message if isinstance(error, TemplateSyntaxError) else f"{type(error).__name__}: {error}"
            raise InputError(f"this template fails ({cause}); mend it, or build without `--templates`", where) from None

    def _source(self, name: str) -> str:
        own = self.folder / name if self.folder and isinstance(self.environment, SandboxedEnvironment) else None
        return _read(own if own and own.is_file() else package_folder("templates") / name)

    def _own_line(self, error: Exception) -> Position | None:
        """The last line of a project's template on the way to an error; else its folder, if it has templates."""
        if not (self.folder and isinstance(self.environment, SandboxedEnvironment)):
            return None
        frames = traceback.extract_tb(error.__traceback__)
        own = [
            it
            for it in frames
            if it.filename.endswith(".j2") and Path(it.filename).resolve().is_relative_to(self.folder)
        ]
        return Position(own[-1].filename, own[-1].lineno or 0) if own else Position(str(self.folder))


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot be read ({error}); save it as UTF-8", path) from None


def _environment(own: Path | None) -> Environment:
    """Made anew for a project's folder, whose files may come and go."""
    return _configured(SandboxedEnvironment, own) if own else _shipped()


@lru_cache(maxsize=1)
def _shipped() -> Environment:
    return _configured(Environment, None)


def _configured(kind: type[Environment], own: Path | None) -> Environment:
    shipped = FileSystemLoader(package_folder("templates"))
    loaders = [FileSystemLoader(own, encoding="utf-8-sig")] if own else []
    environment = kind(
        # `shipped/report.html.j2` lets a project's template extend the one that it replaces.
        loader=ChoiceLoader([*loaders, shipped, PrefixLoader({"shipped": shipped})]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {
        "count": figures.count,
        "on_axes": figures.on_axes,
        "plural": plural,
        "printable": printable,
        "rounded": figures.rounded,
        "shortened": figures.shortened,
    }
    environment.globals |= {"version": __version__, "comparison": growth.comparison, "PAGE_WIDTH": drawing.PAGE_WIDTH}
    environment.globals |= {"HEADS": layer_table.HEADS, "LINE": layer_table.LINE, "HEADING": layer_table.HEADING}
    return environment
