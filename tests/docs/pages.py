"""The manual's pages, and the code in them."""

import re

from tests.conftest import ROOT

PAGES = {name: ROOT / name for name in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md")}
PAGES |= {page.name: page for page in ROOT.glob("docs/*.md")}
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
INDENTED = re.compile(r"^ {4}.*", re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks(page, *languages):
    return [(language, code) for language, code in FENCED.findall(text(page)) if language in languages]


def snippets(page):
    """Each inline span, each indented line, and each command of a block that is not a program's output."""
    prose = FENCED.sub("", text(page))
    scripts = "".join(code for _, code in blocks(page, "sh", "text")).replace("\\\n", " ")
    spans = [span.replace("\n", " ") for span in re.findall(r"`([^`]+)`", INDENTED.sub("", prose))]
    return [*spans, *INDENTED.findall(prose), *re.split(r"\n|&&", scripts)]
