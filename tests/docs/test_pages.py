import re

import pytest

import capsule
from capsule.draws import shuffle
from tests.conftest import ROOT
from tests.docs.pages import FENCED, LINK, PAGES, text


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    for file, anchor in LINK.findall(text(page)):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", FENCED.sub("", target.read_text()).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles], file


def test_the_readme_or_the_record_format_links_to_every_page():
    links = LINK.findall(text("README.md") + text("record-format.md"))
    assert PAGES.keys() - {file.removeprefix("docs/") for file, _ in links} <= {"README.md"}


@pytest.mark.parametrize(("page", "study"), [("README.md", "demo"), ("align.md", "digits")])
def test_a_page_shows_what_the_reference_record_holds(page, study):
    result = capsule.load(ROOT / "features" / study / "reference")
    assert str(result).removeprefix(result.manifest["title"]).strip() in text(page)


def test_the_shuffle_is_the_one_that_the_format_gives_as_its_example():
    assert f"`{shuffle(0, 'match/x', 0, 5).tolist()}`" in text("record-format.md")
