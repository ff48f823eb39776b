"""The command that writes an archival deposit."""

import json
import math
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from capsule.cli.common import AsJson
from capsule.deposit import HOURS
from capsule.errors import InputError


def deposit(
    record: Annotated[
        Path, Argument(metavar="RECORD", help="A record or a deposit: a folder or a zip archive.")
    ],
    out: Annotated[
        Path | None, Option(metavar="FILE.zip", help="By default, named after the study and the digest.")
    ] = None,
    creator: Annotated[
        list[str] | None, Option(metavar="'FAMILY, GIVEN'", help="A person to credit. Repeat for more.")
    ] = None,
    organisation: Annotated[
        list[str] | None, Option(metavar="NAME", help="A group to credit. Repeat for more.")
    ] = None,
    title: Annotated[str, Option(metavar="TEXT", help="By default, the study's title.")] = "",
    licence: Annotated[
        str, Option("--license", "--licence", metavar="SPDX", help="The record's, such as CC-BY-4.0.")
    ] = "",
    date: Annotated[str, Option(metavar="YYYY-MM-DD", help="The date of publication.")] = "",
    doi: Annotated[
        str, Option("--doi", metavar="DOI", help="One that you have reserved for this deposit.")
    ] = "",
    image: Annotated[
        list[Path] | None, Option(metavar="FILE.tar", help="What `docker save` wrote. Repeat for more.")
    ] = None,
    zenodo: Annotated[
        bool, Option("--zenodo", help="Upload to a draft on Zenodo, with ZENODO_TOKEN. Never publishes.")
    ] = False,
    sandbox: Annotated[
        bool, Option("--sandbox", help="With --zenodo: use its sandbox, and ZENODO_SANDBOX_TOKEN.")
    ] = False,
    hours: Annotated[float, Option(metavar="N", help="The deadline for replaying the record.")] = HOURS,
    as_json: AsJson = False,
) -> None:
    """Archive a record with its report and its checker. The zip replays with only NumPy."""
    from capsule.deposit import archive
    from capsule.deposit.citation import from_options
    from capsule.deposit.contents import Contents, SavedImage
    from capsule.record.reading import Record
    from capsule.terminal import printable, say

    if sandbox and not zenodo:
        raise InputError("--sandbox says where --zenodo uploads. Give both, or neither.")
    if not 0 <= hours < math.inf:
        raise InputError(f"--hours is {hours:g}. Give a number of hours, such as 100.")
    citation = from_options(creator or [], organisation or [], title, licence, date, doi)
    contents = Contents(Record(record), citation, tuple(map(SavedImage.saved_at, image or [])))
    out = out or Path(f"{contents.name}.zip")
    for caution in contents.cautions:  # Before anything is uploaded.
        say(caution)
    if zenodo:
        from capsule.deposit import invenio
        from capsule.deposit.zenodo import upload_draft

        made = upload_draft(contents, out, invenio.SANDBOX if sandbox else invenio.ZENODO, hours)
    else:
        archive.claim(contents, out)
        made = {"deposit_digest": archive.write(contents, out, hours)}

    given = {"--creator": citation.creators, "--license": licence, "--date": date or zenodo}
    if unsaid := [option for option, value in given.items() if not value]:
        say(f"Before you publish it, make it again with {', '.join(unsaid)}.")
    if as_json:
        print(json.dumps({"deposit": str(out), "digest": contents.record.digest, **made}))
        return
    replays = "Its finished cells replay." if contents.withheld else "It replays."
    print(printable(f"Deposit: {shlex.quote(str(out))} ({out.stat().st_size / 1e6:,.1f} MB). {replays}"))
    print(f"Record's digest:  {contents.record.digest}\nDeposit's digest: {made['deposit_digest']}")
    if zenodo:
        print(printable(f"Reserved DOI: {made['doi']}\nNot yet published. Look it over at {made['draft']}"))


COMMANDS = (deposit,)
