"""Every command, the analyses' own among them."""

import typer

from capsule import registry
from capsule.cli import chronology, deposit, report, reviews, runs, studies

app = typer.Typer(
    help="Test whether two encoders can be aligned without pairs, and leave a record that anyone can check.",
    epilog="Start with `capsule new` for pictures and words, or with `capsule match` or `capsule align` "
    "for two files of embeddings. `replay verify RECORD` checks the result, and `capsule rerun RECORD` "
    "solves it again.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in (
    studies,
    runs,
    *(registry.module(name, "command") for name in registry.ROOMS),
    chronology,
    reviews,
    report,
    deposit,
):
    for command in module.COMMANDS:
        app.command()(command)
