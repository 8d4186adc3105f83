"""dlib's imglab XML: <image file> holds <box>, which holds <part name x y>, counted from 0."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.sax import SAXException
from xml.sax.handler import ContentHandler
from xml.sax.xmlreader import AttributesImpl, Locator

import numpy as np
from defusedxml import DefusedXmlException, sax

from blockalign.datasets.labels import HIDDEN, Found, Label, UnusableError, places_of, points_of
from blockalign.errors import InvalidDatasetError


@dataclass
class _Box:
    image: str
    line: int | None
    ignored: bool
    parts: dict[str, list[str]] = field(default_factory=dict)


class _Boxes(ContentHandler):
    _locator: Locator

    def __init__(self) -> None:
        super().__init__()
        self.image = ""
        self.found: list[_Box] = []

    def startElement(self, name: str, attrs: AttributesImpl) -> None:  # noqa: N802
        if name == "image":
            self.image = attrs.get("file", "")
        elif name == "box":
            ignored = attrs.get("ignore", "0") not in ("0", "false")
            self.found.append(_Box(self.image, self._locator.getLineNumber(), ignored))
        elif name == "part" and self.found:
            self.found[-1].parts[attrs.get("name", "")] = [attrs.get("x", ""), attrs.get("y", "")]


def read(data: bytes) -> Iterator[Found]:
    boxes = _Boxes()
    try:
        sax.parseString(data.lstrip(), boxes)
    except DefusedXmlException:
        raise InvalidDatasetError("An XML file declares entities. Remove its DOCTYPE.") from None
    except (SAXException, LookupError, ValueError) as error:
        raise UnusableError(f"it is not valid XML ({error})") from None
    names = {name for box in boxes.found for name in box.parts}
    if not names:
        raise UnusableError("it has no <box> with <part> elements, as imglab writes them")
    places, size = places_of(names)
    for box in boxes.found:
        if box.ignored:
            continue
        points = np.full(size, HIDDEN)
        try:
            for name in box.parts.keys() & places:
                points[places[name]] = points_of(box.parts[name])[0]
        except UnusableError as error:
            yield UnusableError(str(error), box.line)
        else:
            yield Label(box.image, points, box.line, ignores_exif=True)
