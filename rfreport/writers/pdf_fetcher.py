"""All that WeasyPrint may read for a document. Importing this loads WeasyPrint."""

import re
from base64 import b64decode
from email.message import EmailMessage
from functools import cache
from pathlib import Path
from typing import Any

from weasyprint.urls import URLFetcher, URLFetcherResponse

from rfreport.files import note_read
from rfreport.writers.assets import own_file

_EMBEDDED_IMAGE = re.compile(r' src="data:(image/[\w+]+);base64,([A-Za-z0-9+/]*=*)"')


class Fetcher(URLFetcher):  # type: ignore[misc]
    """Gives the document's own images, and files under `folder`."""

    def __init__(self, folder: Path | None) -> None:
        super().__init__()
        self._folder = folder
        self._images: dict[str, tuple[str, str]] = {}

    def take_images(self, page: str) -> str:
        """The page with short URLs for its embedded images, since the HTML parser reads a character at a time."""

        def taken(match: re.Match[str]) -> str:
            url = f"image:{len(self._images)}"
            self._images[url] = match[1], match[2]
            return f' src="{url}"'

        return _EMBEDDED_IMAGE.sub(taken, page)

    def fetch(self, url: str, headers: object = None) -> Any:
        if url in self._images:
            kind, encoded = self._images[url]
            return URLFetcherResponse(url, b64decode(encoded), _headers(kind))
        if not url.startswith("data:"):
            path = own_file(url, self._folder)
            if not path:
                raise ValueError("only files beside the templates are read")
            note_read(path)
        return super().fetch(url, headers)


@cache
def _headers(kind: str) -> EmailMessage:
    headers = EmailMessage()
    headers["Content-Type"] = kind
    return headers
