"""An outline as one HTML page that asks for nothing: no script, no font and no other file."""

import base64
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from capsule.chronology.account import key_options
from capsule.report.content import shortened, showable
from capsule.report.outline import Outline

# How a file that may be replaced is known.
OPENING = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="generator" content="Rosetta Capsule">"""


def render(outline: Outline) -> str:
    environment = Environment(
        loader=PackageLoader("capsule.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_showable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "inline": _inline,
        "shortened": shortened,
        "kind": lambda value: type(value).__name__,
    }
    record = outline.record
    with record.expecting_form():
        return OPENING + environment.get_template("page.html").render(
            name=record.manifest["name"],
            title=record.manifest["title"],
            stand_in=record.manifest.get("stand_in"),
            standing=outline.standing,
            digest=record.digest,
            results_digest=record.results_digest,
            key_options=key_options(record),
            finding=outline.finding,
            evidence=outline.evidence,
        )


def _showable(value: Any) -> Any:
    return showable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _inline(content: str | bytes, media_type: str) -> str:
    """As an image, a plot can run nothing and fetch nothing, and its ids are its own."""
    data = content.encode() if isinstance(content, str) else content
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
