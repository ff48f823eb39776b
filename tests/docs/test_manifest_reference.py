import re
import tomllib

import pytest

from capsule import registry
from capsule.study.manifest import parse_manifest
from tests.docs.pages import LINK, PAGES, blocks, snippets, text

SCHEMAS = {name: registry.module(name, "manifest").MANIFEST.model_json_schema() for name in registry.ROOMS}
TABLES = {
    name: set(table["properties"])
    for analysis, schema in SCHEMAS.items()
    for name, table in {analysis: schema, **schema["$defs"]}.items()
}
EXAMPLES = [(page, code) for page in sorted(PAGES) for _, code in blocks(page, "toml")]


@pytest.mark.parametrize(("page", "code"), EXAMPLES, ids=[page for page, _ in EXAMPLES])
def test_a_manifest_or_a_part_of_one_is_valid(page, code):
    given = tomllib.loads(code)
    views = {side: {side: {"features": f"{side}.npy"}} for side in "xy"}
    rest = {"name": "example", "analysis": "map" if "map" in given else "match", **views}
    parse_manifest(given if "name" in given else rest | given, page)


def words_of_code(page):
    return set(re.findall(r"\w+", " ".join([*snippets(page), *(code for _, code in blocks(page, "toml"))])))


@pytest.mark.parametrize("table", TABLES)
def test_a_tables_keys_are_together_in_the_reference_or_on_a_page_that_it_links_to(table):
    """The format pages do not count: they describe a record's manifest, not the one that a user writes."""
    linked = {file for file, _ in LINK.findall(text("manifest.md")) if not file.endswith("-format.md")}
    missing = [TABLES[table] - words_of_code(page) for page in ("manifest.md", *linked & PAGES.keys())]
    assert min(missing, key=len) == set()
