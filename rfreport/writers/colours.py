"""The stylesheets' colour variables, written out for a PDF: WeasyPrint is slow on `var()`, and has none in an SVG."""

import re
from functools import lru_cache

_VARIABLE = re.compile(r"var\((--[\w-]+)\)")


class Palette:
    """The variables that a stylesheet's `:root` rules set, outside any `@media`. The last value of each holds."""

    def __init__(self, stylesheet: str) -> None:
        from tinycss2 import parse_blocks_contents, parse_stylesheet, serialize

        self._values: dict[str, str] = {}
        for rule in parse_stylesheet(stylesheet, skip_comments=True):
            if rule.type == "qualified-rule" and serialize(rule.prelude).strip() == ":root":
                for it in parse_blocks_contents(rule.content):
                    if it.type == "declaration" and it.name.startswith("--"):
                        self._values[it.name] = self.written_out(serialize(it.value).strip())

    def written_out(self, text: str) -> str:
        return _VARIABLE.sub(lambda use: self._values.get(use[1], use[0]), text)


@lru_cache(maxsize=4)
def palette(stylesheet: str) -> Palette:
    return Palette(stylesheet)
