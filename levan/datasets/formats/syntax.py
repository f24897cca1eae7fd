"""XML and JSON, with errors that name their cause."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

from defusedxml import DefusedXmlException, ElementTree

from levan.datasets.entries import to_number
from levan.errors import InputError

_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")


def parse_xml(data: bytes) -> Element:
    """The document's root, with every tag in lower case and without its namespace."""
    try:
        # Entities are declared with "<!", or in UTF-16. Where they cannot be, the quicker parser is safe.
        parse = ElementTree.fromstring if b"<!" in data or b"\0" in data else fromstring
        root: Element = parse(data.removeprefix(b"\xef\xbb\xbf").lstrip())
    except DefusedXmlException:
        raise InputError("it declares XML entities, which levan does not expand") from None
    except (LookupError, ValueError):
        declared = _DECLARED_ENCODING.search(data)
        encoding = f"encoding, {declared[1].decode()}," if declared else "encoding"
        raise InputError(f"its {encoding} is not one that levan reads; save it as UTF-8 text") from None
    except ParseError:
        data.decode()  # bytes that are not UTF-8 are the cause to name, since the parser says only "not well-formed"
        raise
    for element in root.iter():
        element.tag = _plain_tag(element.tag)
    return root


@lru_cache(maxsize=1024)
def _plain_tag(tag: str) -> str:
    return tag.rpartition("}")[2].lower()


def numbers_in(record: Any, *names: str) -> list[float]:
    """The values of these attributes of an element, or keys of a JSON object; NaN where one is absent."""
    return [to_number(record.get(name), name) for name in names]


def size_in(record: Any, width: str = "width", height: str = "height") -> tuple[float, float]:
    return to_number(record.get(width), width), to_number(record.get(height), height)


def flat_points(pairs: Any) -> list[float]:
    """x, y, x, y... from a list of pairs."""
    return [to_number(value, "a coordinate") for x, y in pairs for value in (x, y)]


@contextmanager
def json_document(data: bytes, form: str) -> Iterator[Any]:
    """The parsed JSON. While it is in use, a missing key or a wrong type is an error that names the format."""
    try:
        document = json.loads(data)
    except json.JSONDecodeError as error:
        raise InputError(f"{error}, so it is not valid JSON") from error
    try:
        yield document
    except KeyError as error:
        raise InputError(f"a record lacks {error}") from error
    except (TypeError, AttributeError, IndexError, OverflowError) as error:
        raise InputError(f"a record does not follow {form}'s form: {error}") from error
