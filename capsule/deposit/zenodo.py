"""A draft on Zenodo that holds a deposit. Nothing here can publish: a person does that, on the site.

A small file beside the archive remembers the draft, so that the same command goes on where it stopped.
"""

import datetime
import hashlib
import html
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic import ValidationError

from capsule.deposit import archive
from capsule.deposit.bag import file_chunks
from capsule.deposit.citation import DOI
from capsule.deposit.contents import Contents
from capsule.deposit.invenio import Client, Interrupted, NotFound, Server, persisting
from capsule.deposit.replaying import replay_record
from capsule.errors import InputError, SetupError
from capsule.pins import read_file
from capsule.storage import json_bytes, write_atomically
from capsule.strict import Strict
from capsule.terminal import progress, say

LARGEST_UPLOAD = 50 * 10**9


class State(Strict):
    """`draft` is empty from just before the draft is asked for until the answer arrives."""

    server: str
    date: str
    metadata: dict[str, Any]
    draft: str = ""


def upload_draft(contents: Contents, out: Path, server: Server, hours: float) -> dict[str, str]:
    """Returns the deposit's digest, its DOI and the draft's page."""
    _require_fit(contents)
    client, memo = Client(server), Path(f"{out}.zenodo.json")
    earlier = _recall(memo) if memo.exists() else None
    archive.claim(contents, out, may_exist=earlier is not None)
    today = datetime.datetime.now(datetime.UTC).date().isoformat()
    date = contents.citation.date or (earlier.date if earlier else today)
    state = State(server=server.address, date=date, metadata=_metadata(contents, date))
    if earlier is None:
        replay_record(contents.record, hours)
    elif (earlier.server, earlier.metadata) != (state.server, state.metadata):
        raise InputError(
            f"{memo} remembers a draft at {earlier.server} that was begun with another record or other "
            "options. Repeat that command, or choose another --out to begin a new draft."
        )
    with _resumable(client):
        draft = earlier and (earlier.draft or persisting(lambda: _unanswered(client, contents)))
        draft = draft or _create(client, state, memo)
        _remember(memo, state.model_copy(update={"draft": draft}))
        path = f"/records/{quote(draft, safe='')}/draft"
        doi = persisting(lambda: _reserve_doi(client, path, memo))
    cited = replace(contents, citation=replace(contents.citation, date=date, doi=doi))
    digest = archive.write(cited, out, hours)
    with _resumable(client):
        persisting(lambda: _upload(client, f"{path}/files", out))
    return {"deposit_digest": digest, "doi": doi, "draft": f"{server.address}/uploads/{draft}"}


def _require_fit(contents: Contents) -> None:
    citation, record = contents.citation, contents.record
    if not (citation.creators and citation.licence):
        raise InputError("Zenodo needs --license, and a --creator or an --organisation.")
    if citation.doi:
        raise InputError("Zenodo reserves the DOI. Leave out --doi.")
    size = sum(map(record.size, record.hashes)) + sum(image.path.stat().st_size for image in contents.images)
    if size > LARGEST_UPLOAD:
        raise InputError(
            f"Zenodo takes 50 GB, and this is {size / 1e9:.0f} GB. Leave out the images or --zenodo."
        )


def _metadata(contents: Contents, date: str) -> dict[str, Any]:
    citation = contents.citation
    creators = [
        *({"type": "personal", "family_name": p.family, "given_name": p.given} for p in citation.people),
        *({"type": "organizational", "name": name} for name in citation.organisations),
    ]
    return {
        "resource_type": {"id": "dataset"},
        "title": contents.title,
        "description": "".join(f"<p>{html.escape(text)}</p>" for text in contents.summary),
        "creators": [{"person_or_org": {k: v for k, v in creator.items() if v}} for creator in creators],
        "rights": [{"id": citation.licence.lower()}],
        "publication_date": date,
        "publisher": "Zenodo",
    }


def _recall(memo: Path) -> State:
    try:
        return State.model_validate_json(read_file(memo))
    except ValidationError:
        raise InputError(f"{memo} is damaged. Delete it and its draft on Zenodo, and begin again.") from None


def _remember(memo: Path, state: State) -> None:
    write_atomically(memo, json_bytes(state.model_dump()))


@contextmanager
def _resumable(client: Client) -> Iterator[None]:
    try:
        yield
    except Interrupted as error:
        raise SetupError(f"{error}\nRun the same command again to go on with the same draft.") from None
    except (LookupError, TypeError, AttributeError) as error:
        raise SetupError(
            f"{client.server.address} did not answer as InvenioRDM does ({client.without_token(error)}). "
            "Make the deposit without --zenodo, and upload it on the site."
        ) from None


def _create(client: Client, state: State, memo: Path) -> str:
    """Never repeated within a run: the server may have made a draft whose answer was lost."""
    _remember(memo, state)
    body = {"access": {"record": "public", "files": "public"}, "files": {"enabled": True}}
    try:
        draft = client.call("POST", "/records", json=body | {"metadata": state.metadata})
    except SetupError as error:
        if not isinstance(error, Interrupted):
            memo.unlink()
        raise
    for problem in draft.get("errors", []):
        if not problem["field"].startswith(("files", "pids")):  # These two are yet to come.
            say(client.without_token(f"Put right in the draft: {problem['field']}: {problem['messages']}"))
    return str(draft["id"])


def _unanswered(client: Client, contents: Contents) -> str:
    """The draft that an interrupted request made, if any: it has this record's digest, and no DOI yet."""
    for draft in client.call("GET", "/user/records", params={"sort": "newest", "size": 25})["hits"]["hits"]:
        untouched = not (draft["is_published"] or draft.get("pids", {}).get("doi"))
        if untouched and contents.record.digest in draft["metadata"].get("description", ""):
            return str(draft["id"])
    return ""


def _reserve_doi(client: Client, path: str, memo: Path) -> str:
    try:
        draft = client.call("GET", path)
    except NotFound:
        draft = None
    if draft is None or draft["is_published"]:
        raise InputError(
            f"The draft that {memo} remembers has been published or deleted. "
            "To begin a new one, choose another --out."
        )
    if "doi" not in draft.get("pids", {}):
        draft = client.call("POST", f"{path}/pids/doi")
    doi: str = draft["pids"]["doi"]["identifier"]
    if not DOI.fullmatch(doi):
        raise SetupError(
            f"The draft's DOI, {client.without_token(doi)}, is malformed. Remove it on the site."
        )
    return doi


class _Body:
    """A file that can be sent more than once, with its length stated and its progress shown."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __len__(self) -> int:
        return self.path.stat().st_size

    def __iter__(self) -> Iterator[bytes]:
        with progress("Uploading", len(self)) as advance:
            for chunk in file_chunks(self.path):
                yield chunk
                advance(len(chunk))


def _upload(client: Client, files: str, out: Path) -> None:
    with out.open("rb") as file:
        checksum = "md5:" + hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    path = f"{files}/{quote(out.name, safe='')}"
    for entry in client.call("GET", files)["entries"]:
        if entry["key"] == out.name:
            if entry["status"] == "completed" and entry["checksum"] == checksum:
                return
            client.call("DELETE", path)  # The API cannot add to part of a file.
    client.call("POST", files, json=[{"key": out.name}])
    client.call("PUT", f"{path}/content", data=_Body(out))
    if (found := client.call("POST", f"{path}/commit")["checksum"]) != checksum:
        client.call("DELETE", path)  # So that nobody publishes it.
        raise Interrupted(
            f"The upload was damaged: expected {checksum}, found {client.without_token(found)}."
        )
