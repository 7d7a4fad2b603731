"""Reading XML that nobody vouches for."""

import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TypeVar

from lxml import etree

from simsched.base.errors import InputError
from simsched.files.disk import read_bytes

Element = etree._Element
T = TypeVar("T")

_REMEDIES = {
    "Start tag expected": "it must start with '<'; is this the right file, in the right place?",
    "ncoding": 'save it as UTF-8, or declare it: <?xml version="1.0" encoding="ISO-8859-1"?>',
    "declaration allowed only": "keep one <?xml ...?>, on the first line",
    "Document is empty": "fetch or save it again",
    "EntityRef": "write & as &amp;",
    "ntity": "outside entities are not read; write the value in place",
    "tag mismatch": "close each element, as in <host .../>",
    "Premature end": "the file is cut short, or an element is not closed",
    "Extra content": "put everything inside the one outermost element",
    "redefined": "keep one of the two attributes",
    "Excessive depth": "nest the elements less deeply",
    "omment": "end the comment with -->",
}
_COMMENTS_TEXT = re.compile(rb"(?<=<!--).*?(?=-->|\Z)", re.DOTALL)
_USUAL_REMEDY = 'write each element as in <host id="a" speed="1Gf"/>, with straight quotes'


def read_xml(path: Path, root_tag: str, *, keep_comments: bool = False) -> Element:
    return parse_xml(read_bytes(path), path, root_tag, keep_comments=keep_comments)


def parse_xml(data: bytes, path: Path, root_tag: str, *, keep_comments: bool = False) -> Element:
    """Parse a file without fetching anything or expanding an outside entity."""
    # Blank space before the declaration is common and illegal. It moves behind it, to keep lines.
    body = data.lstrip()
    if body.startswith(b"<?xml"):
        data = body.replace(b"?>", b"?>" + data[: len(data) - len(body)], 1)
    # Some editors put their own declaration in front of the file's. The first one holds.
    data = re.sub(rb"\A(<\?xml [^>]*>\s*)<\?xml [^>\n]*>", rb"\1", data)
    # People draw lines of dashes in comments, where XML allows no two in a row.
    data = _COMMENTS_TEXT.sub(lambda text: re.sub(rb"-(?=-|\Z)", b"=", text[0]), data)
    parser = etree.XMLParser(
        resolve_entities="internal",  # type: ignore[arg-type]
        no_network=True,
        remove_comments=not keep_comments,
        remove_pis=True,
    )
    try:
        root = etree.fromstring(data, parser, base_url=str(path))
    except etree.XMLSyntaxError as error:
        cause = error.msg.split(", line ")[0].strip()
        remedy = next((fix for sign, fix in _REMEDIES.items() if sign in cause), _USUAL_REMEDY)
        raise InputError(f"{path}, line {error.lineno}: not XML ({cause}); {remedy}") from None
    if etree.QName(root).localname != root_tag:
        raise fault(root, f"expected <{root_tag}> here; is this the right file?")
    return root


def place_of(element: Element) -> str:
    return f"{element.getroottree().docinfo.URL}, line {element.sourceline}"


def fault(element: Element, message: str) -> InputError:
    return InputError(f"{place_of(element)}: <{etree.QName(element).localname}>: {message}")


def attribute(
    element: Element, name: str, convert: Callable[[str], T], default: T | None = None
) -> T:
    text = element.get(name)
    if text is None:
        if default is None:
            raise fault(element, f'the attribute {name} is missing; add {name}="..."')
        return default
    try:
        return convert(text)
    except InputError as error:
        raise fault(element, f"{name}: {error}") from None


def setting(parent: Element, tags: Collection[str]) -> Element | None:
    """The child with one of these tags, as in <weight>2</weight>, unless it is empty."""
    found = [child for child in parent if child.tag in tags and (child.text or "").strip()]
    if len(found) > 1:
        raise fault(found[1], "it is given twice; keep one")
    return found[0] if found else None


def text_of(element: Element, convert: Callable[[str], T]) -> T:
    try:
        return convert((element.text or "").strip())
    except InputError as error:
        raise fault(element, str(error)) from None


def value_or(element: Element | None, convert: Callable[[str], T], default: T) -> T:
    return default if element is None else text_of(element, convert)
