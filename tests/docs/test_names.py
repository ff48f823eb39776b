"""The commands, options, targets and variables that the manual names are those that exist."""

import re

import pytest
from typer.main import get_command

from capsule.cli import app
from tests.conftest import ROOT, replay
from tests.docs.pages import PAGES, snippets

OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
VARIABLE = re.compile(r"(?<![\w=-])([A-Z][A-Z0-9_]+)=")
MAKEFILE = (ROOT / "Makefile").read_text() + (ROOT / "dev/targets.mk").read_text()
TARGETS = set(re.findall(r"^([a-z-]+):", MAKEFILE, re.MULTILINE))
MAKE_VARIABLES = {*re.findall(r"^(\w+) \?=", MAKEFILE, re.MULTILINE), *VARIABLE.findall(MAKEFILE)}
OF_OTHER_PROGRAMS = {"--gpus", "--memory"}  # Docker's.


@pytest.fixture(scope="module")
def options():
    """Of each command, as (program, command)."""
    found = {("replay", "verify"): set(OPTION.findall(replay("--help").stdout))}
    for name, command in get_command(app).commands.items():
        spellings = (spelling for param in command.params for spelling in param.opts + param.secondary_opts)
        found["capsule", name] = {"--help", *filter(OPTION.match, spellings)}
    return found


def unknown_names(snippet, options):
    snippet = re.sub(r'"[^"]*"|\s#.*', "", snippet).strip()
    if made := re.match(r"make\b ?([a-z-]*)(.*)", snippet):
        return {made[1]} - TARGETS - {""} | set(VARIABLE.findall(made[2])) - MAKE_VARIABLES
    if call := re.search(r"(?<![\w-])(capsule|replay) ([a-z]+)(.*)", snippet):
        known = options.get((call[1], call[2]))
        return {call[2]} if known is None else set(OPTION.findall(call[3])) - known
    if OPTION.match(snippet):
        return set(OPTION.findall(snippet)).difference(*options.values(), OF_OTHER_PROGRAMS)
    if (setting := VARIABLE.match(snippet)) and not setting[1].startswith(("CAPSULE_", "OMP_", "OPENBLAS_")):
        return {setting[1]} - MAKE_VARIABLES
    return set()


@pytest.mark.parametrize("page", sorted(PAGES))
def test_what_a_page_names_exists(page, options):
    assert not {snippet: names for snippet in snippets(page) if (names := unknown_names(snippet, options))}


@pytest.mark.parametrize(
    "snippet",
    [
        "capsule mtch X",
        "capsule match --holdout 0",
        "replay verify --quick",
        "make tset",
        "make test X1=y",
        "--nope",
        "NOPE=1",
    ],
)
def test_a_wrong_name_is_noticed(snippet, options):
    assert unknown_names(snippet, options)


def test_the_variables_of_the_environment_are_those_that_the_code_reads():
    def named(texts):
        return set(re.findall(r"\b(?:CAPSULE|ZENODO)_[A-Z_]+", " ".join(texts)))

    code = (path for folder in ("capsule", "host", "tests") for path in (ROOT / folder).rglob("*.py"))
    manual = named(snippet for page in PAGES for snippet in snippets(page))
    assert manual and manual <= named(path.read_text() for path in code)


def test_the_manual_names_every_command_option_and_target(options):
    manual = "\n".join(snippet for page in PAGES for snippet in snippets(page))
    commands = [*map(" ".join, options), *(f"make {target}" for target in TARGETS)]
    assert [command for command in commands if command not in manual] == []
    assert set().union(*options.values()) - set(OPTION.findall(manual)) == set()
    assert {variable for variable in MAKE_VARIABLES if f"{variable}=" not in manual} == set()


def test_the_list_of_commands_cuts_no_summary_short(capsule):
    assert "..." not in capsule("--help").stdout.partition("Commands:")[2]
