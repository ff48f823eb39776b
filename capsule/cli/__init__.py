"""The `capsule` command. Each command imports its work only when it runs, so that `--help` is quick."""

import sys

import typer

from capsule.analyses.align import command as maps
from capsule.analyses.match import command as files
from capsule.analyses.overlap import command as overlap
from capsule.cli import chronology, deposit, report, runs, studies
from capsule.errors import CapsuleError

app = typer.Typer(
    help="Test whether two encoders can be aligned without pairs, and leave a record that anyone can check.",
    epilog="Start with `capsule new` for pictures and words, or with `capsule match` or `capsule align` "
    "for two files of embeddings. `replay verify RECORD` checks the result.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in (studies, runs, files, maps, overlap, chronology, report, deposit):
    for command in module.COMMANDS:
        app.command()(command)


def main() -> None:
    try:
        app(prog_name="capsule")
    except CapsuleError as error:
        from capsule.terminal import say

        say(f"Error: {error}")
        sys.exit(2)
    except MemoryError:
        print("Error: Out of memory. Use fewer rows or columns, or a larger machine.", file=sys.stderr)
        sys.exit(2)
