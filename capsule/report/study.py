"""What was run: the part of a report that is the same for every analysis."""

import json

from capsule.encoders.recipe import CustomEncoder
from capsule.errors import listed
from capsule.record.reading import Record
from capsule.report.content import Block, Section, Sheet
from capsule.storage import flattened
from capsule.study.manifest import SIDES, Json
from capsule.terminal import counted


def section(record: Record) -> Section:
    manifest = record.manifest
    views = [
        [name, side, _source(view, f"{side}.{name}/"), f"{len(record.items[side]['id']):,}"]
        for side in SIDES
        for name, view in manifest[side].items()
    ]
    settings = {"seeds": manifest["seeds"], manifest["analysis"]: manifest[manifest["analysis"]]}
    rows = [[key, json.dumps(value, ensure_ascii=False)] for key, value in flattened(settings)]
    blocks: list[Block] = [manifest["credit"]] if manifest["credit"] else []
    if views:
        blocks.append(Sheet("views", ["view", "side", "from", "items"], views))
    blocks.append(Sheet("settings", ["setting", "value"], rows, "Settings", labels=2))
    return Section("What was run", blocks)


def _source(view: Json, role: str) -> str:
    if isinstance(entry := view.get("encoder"), dict):
        custom = CustomEncoder.model_validate(entry)
        return f"the encoder {getattr(custom, custom.kind)} ({custom.kind.replace('_', ' ')})"
    if entry:
        return f"the encoder {entry}"
    if "world" in view:
        return f"the {view['world']} of rendered scenes"
    kind = "features" if "features" in view else "distances"
    return f"{kind} supplied as {view[kind].removeprefix(role)}"


def failures(cells: list[Json]) -> str:
    failed = [f"{cell['name']} ({cell['error']})" for cell in cells if cell["status"] != "done"]
    return f"{len(failed):,} of {counted(len(cells), 'cell')} failed: {listed(failed)}."
