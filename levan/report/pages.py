"""HTML pages that need no other file."""

import base64
import io
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from levan.files.outputs import write_output


def render(
    template: str,
    path: Path,
    filters: Mapping[str, Callable[..., str]] | None = None,
    *,
    overwrite: bool = False,
    **values: Any,
) -> None:
    """Writes the page that `page_text` gives."""
    write_output(path, "report", page_text(template, filters, **values).encode(errors="replace"), overwrite=overwrite)


def page_text(template: str, filters: Mapping[str, Callable[..., Any]] | None = None, **values: Any) -> str:
    """Fills a template of this package, escaping every value. Templates extend base.html."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("levan.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"percent": "{:.0%}".format, **(filters or {})}
    return environment.get_template(template).render(values)


def picture_address(picture: Image.Image, quality: int = 65) -> str:
    """The picture as a JPEG within an address, for the `src` of an image."""
    picture.save(encoded := io.BytesIO(), "JPEG", quality=quality, optimize=True)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
