"""Freezing a study's protocol, code and models, and its items if they exist."""

from pathlib import Path

from capsule.chronology import documents
from capsule.chronology.binding import snapshot
from capsule.chronology.documents import FOLDER, REGISTRATION, TOKEN, Registration, Snapshot
from capsule.errors import InputError
from capsule.record.environment import code_hash
from capsule.record.reading import SUMS, Record
from capsule.storage import RECORDS, write_atomically
from capsule.study.album import has_picture_suffix, walk
from capsule.study.analysis import analysis_named
from capsule.study.inputs import locate
from capsule.study.lock import (
    PROTOCOL_LOCK,
    ItemsLock,
    ProtocolLock,
    pin_protocol,
    pin_study,
    write_lock,
)
from capsule.study.manifest import ITEMS_LOCK, Manifest, read_manifest
from capsule.terminal import say


def register(folder: Path, *, before_features: bool | None, replace: bool) -> Registration:
    """Lock the study as `capsule lock` would, and freeze that. Doing so twice changes nothing."""
    manifest, shelf = read_manifest(folder), folder / FOLDER
    frozen, locks = _freeze(manifest, folder)
    earlier = documents.read(Registration, shelf / REGISTRATION)
    if earlier and before_features in (None, earlier.before_features) and _is_unchanged(earlier, frozen):
        say("The study is registered already, and has not changed.")
        return earlier
    if earlier and not replace:
        raise InputError(
            f"{shelf / REGISTRATION} exists, and the study has changed since. To keep it, go on with "
            "`capsule lock` and `capsule run`, which lists any departures; `capsule stamp` gets it a time "
            "stamp. To start again, pass --replace: the new registration names the old, and loses its date."
        )
    registration = Registration(
        **dict(frozen),
        before_features=_is_before_features(manifest, frozen, before_features),
        replaces=earlier.pin() if earlier else None,
    )
    if not earlier and (shelf / TOKEN).exists():
        raise InputError(f"{shelf} has a stamp but no {REGISTRATION}. Restore that, or move {TOKEN} away.")
    for lock in locks:
        write_lock(folder, lock)
    if earlier:
        say(f"The earlier registration is kept in {documents.set_aside(shelf, REGISTRATION, TOKEN)}.")
    write_atomically(shelf / REGISTRATION, registration.data())
    return registration


def _is_unchanged(earlier: Registration, frozen: Snapshot) -> bool:
    return earlier.model_copy(update=dict(frozen)).data() == earlier.data()


def _freeze(manifest: Manifest, folder: Path) -> tuple[Snapshot, list[ProtocolLock | ItemsLock]]:
    if not (sign := _sign_of_items(manifest, folder)):
        protocol = pin_protocol(manifest, folder)
        encoders = protocol.model_dump(mode="json", exclude_none=True)["encoders"]
        frozen = Snapshot(manifest=manifest.as_recorded(), encoders=encoders, code=code_hash(), items=None)
        return frozen, [protocol]
    try:
        study = pin_study(manifest, folder)
    except InputError as error:
        raise InputError(
            f"Items exist already ({sign}), so the registration must pin them all.\n{error}"
        ) from None
    analysis_named(manifest.analysis).check_items(manifest, study.items)
    return snapshot(study), [study.protocol, study.items_lock]


def _sign_of_items(manifest: Manifest, folder: Path) -> str | None:
    """A table of labels that waits for its pictures is a plan, and not yet items."""
    source = manifest.items
    if source.world:
        return "the manifest determines them"
    if source.pictures and (album := locate(source.pictures, folder)).is_dir():
        for path in walk(album):
            if has_picture_suffix(path.name):
                return str(path)
    planned = (source.pictures, source.table) if source.pictures else ()
    paths = (locate(where, folder) for where in (ITEMS_LOCK, *manifest.locations()) if where not in planned)
    return next((str(path) for path in paths if path.exists()), None)


def _is_before_features(manifest: Manifest, frozen: Snapshot, said: bool | None) -> bool:
    if (frozen.items and not manifest.x) or any(view.file for *_, view in manifest.views()):
        if said:
            raise InputError(
                "What this study compares is supplied, not computed. Leave out --before-features."
            )
        return False
    if frozen.items is None:
        return said is not False
    if said is None:
        raise InputError(
            "The items exist, so this registration comes after their capture. Pass --before-features if "
            "nobody has yet computed this study's features or scores, and --after-features otherwise."
        )
    for sums in sorted((RECORDS / manifest.name).glob(f"*/{SUMS}")) if said else ():
        if _has_features(Record(sums.parent), frozen):
            raise InputError(
                f"{sums.parent} holds these models' features of these items. Pass --after-features."
            )
    return said


def _has_features(record: Record, frozen: Snapshot) -> bool:
    """To drop or rename a view does not make the others' features unseen."""
    if not frozen.items or record.hashes.get(ITEMS_LOCK) != frozen.items.sha256:
        return False
    with record.expecting_form():
        seen = record.json(PROTOCOL_LOCK)["encoders"].values()
    return all(recipe in seen for recipe in frozen.encoders.values())
