"""Logs as one JSON object a line, on standard error."""

import logging

from pythonjsonlogger.core import RESERVED_ATTRS
from pythonjsonlogger.json import JsonFormatter

_NOT_SHOWN = [*RESERVED_ATTRS, "color_message"]


def configure_logging() -> None:
    handler = logging.StreamHandler()
    names = {"levelname": "level", "name": "logger"}
    fields = "%(levelname)s %(name)s %(message)s"
    handler.setFormatter(
        JsonFormatter(fields, rename_fields=names, timestamp="time", reserved_attrs=_NOT_SHOWN)
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("dbos").addHandler(logging.NullHandler())  # Or it adds one of its own.
    # Its messages quote the request's body.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
    logging.getLogger("blockalign").setLevel(logging.INFO)
