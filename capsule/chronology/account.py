"""A record's chronology in plain sentences and as a timeline, for the terminal and the report."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from capsule.chronology.derive import HARMLESS, Chronology, parts
from capsule.chronology.documents import (
    ATTESTATION,
    FOLDER,
    REGISTRATION,
    SIGNATURE,
    SUMMARY,
    TOKEN,
    Attestation,
    Departure,
    Registration,
    Snapshot,
    Standing,
    Summary,
)
from capsule.pins import Pin
from capsule.record.reading import Record
from capsule.strict import Model
from capsule.study.lock import PROTOCOL_LOCK
from capsule.study.manifest import ITEMS_LOCK
from capsule.times import end_of, spoken

GRADES = {
    "locked": "Locked before capture",
    "documented": "Documented training data older than the items",
    "unknown": "Unknown",
}
PARTS = {"manifest": "Setting", "encoders": "Model", "code": "The capsule's code", "items": "The items"}
KEY_OPTIONS = {TOKEN: "--authority AUTHORITY.pem", SIGNATURE: "--signers allowed_signers"}
LONGEST_VALUE = 120


class Event(NamedTuple):
    when: str  # Empty if nothing dates it.
    what: str
    basis: str


class Account(NamedTuple):
    """Plain text that holds users' words. No token or signature has been verified for it."""

    standing: Standing
    headline: str
    sentences: list[str]
    grades: dict[str, str]
    departures: list[str]
    events: list[Event]

    def text(self) -> str:
        if len(self.events) == 1:  # Only the run itself.
            return f"Chronology: {self.headline.lower()}. {self.sentences[0]}"
        lines = [*self.sentences, *(f"Departure: {departure}" for departure in self.departures)]
        lines += [f"{view}: {grade.lower()}" for view, grade in self.grades.items()]
        return "\n  ".join([f"Chronology: {self.headline.lower()}.", *lines])


def account(record: Record) -> Account:
    def held(model: type[Model], name: str) -> Model | None:
        path = f"{FOLDER}/{name}"
        return model.model_validate(record.json(path)) if path in record.hashes else None

    with record.expecting_form():
        found = Snapshot.model_construct(
            manifest=record.json("manifest.json"),  # As stored, since that is what was registered.
            encoders=record.json(PROTOCOL_LOCK)["encoders"],
            code=record.json("environment.json").get("code_sha256", ""),
            items=Pin.of_bytes(record.read(ITEMS_LOCK)),
        )
        summary = held(Summary, SUMMARY)
        existed_by, training = (summary.existed_by, summary.training) if summary else (None, {})
        registration, attestation = held(Registration, REGISTRATION), held(Attestation, ATTESTATION)
        return tell(Chronology(found, registration, existed_by, attestation, training))


def key_options(record: Record) -> str:
    """What a reviewer adds to `replay verify` for the record's stamp and signature, if it has any."""
    return " ".join(option for name, option in KEY_OPTIONS.items() if f"{FOLDER}/{name}" in record.hashes)


def tell(chronology: Chronology) -> Account:
    summary, registration = chronology.summary(), chronology.registration
    headline = {
        "before-capture": "Registered before capture",
        "before-features": "Registered after capture but before features"
        if registration and registration.items
        else "Registered before features, and not shown to be before capture",
        "exploratory": "Exploratory",
    }[summary.standing]
    return Account(
        summary.standing,
        headline,
        [_grounds(chronology), *_evidence(chronology), *_limits(chronology, summary)],
        {view: GRADES[grade] for view, grade in summary.grades.items()},
        [_departure(chronology, departure) for departure in summary.departures],
        _events(chronology),
    )


def _grounds(chronology: Chronology) -> str:
    if not chronology.registration:
        return "The study was not registered."
    if chronology.is_material():
        return "The run departs from its registration."
    if chronology.has_supplied_view():
        return "The study reads supplied arrays, and a registration fixes no model for those."
    if chronology.standing() == "exploratory":
        return "What the study compares may have been seen before it was registered."
    if not chronology.precedes_capture():
        return "That no features had been computed is the registrant's word; nothing can prove it."
    if chronology.stamped_before_capture():
        return "The registration was stamped before the time of capture that the collector gives."
    return "That the registration came before the first capture is the collector's word; no stamp shows it."


def _evidence(chronology: Chronology) -> Iterator[str]:
    if registration := chronology.registration:
        stamped = "the registration and its items" if registration.items else "the registration"
        if chronology.existed_by:
            yield f"A time stamp says that {stamped} existed by {spoken(chronology.existed_by)}."
        else:
            yield "The registration has no time stamp."
        if registration.replaces:
            yield f"It replaces an earlier registration, {registration.replaces.sha256}."
    if attestation := chronology.attestation:
        yield (
            f"{attestation.collector} attests that the items were captured between "
            f"{spoken(attestation.earliest)} and {spoken(attestation.latest)}. That is not proof."
        )
        if attestation.note:
            yield f"The collector adds: {json.dumps(attestation.note, ensure_ascii=False)}"
    else:
        yield "Nobody has attested when the items were captured, so no model is known to be older."
    if follows := chronology.found.manifest.get("follows"):
        yield f"The manifest names the study as a follow-up to the record {follows}."


def _limits(chronology: Chronology, summary: Summary) -> Iterator[str]:
    if set(summary.grades.values()) - {"unknown"}:
        yield (
            "If these accounts are true, the items could not have trained a model that is graded as locked "
            "or documented. Similar objects, places and phrases may have."
        )
    if chronology.existed_by or chronology.attestation:
        yield "A stamp or signature is unchecked until replay verifies it with a reviewer's own keys."


def _departure(chronology: Chronology, departure: Departure) -> str:
    assert chronology.registration is not None
    before: Any = parts(chronology.registration)
    after: Any = parts(chronology.found)
    for key in departure.path:
        before, after = before.get(key), after.get(key)
    if departure.change == "reordered":
        before, after = list(before), list(after)
    elif departure.path[0] == "encoders" and departure.path[2:] == ["files"]:
        before, after = _other_files(before, after), _other_files(after, before)
    subject = f"{PARTS[departure.path[0]]} {'.'.join(departure.path[1:])}".strip()
    change = {"added": f"added, as {_shown(after)}", "removed": f"removed; it was {_shown(before)}"}.get(
        departure.change, f"{departure.change} from {_shown(before)} to {_shown(after)}"
    )
    return f"{subject}: {change}" + (" (no number depends on it)" if departure.path in HARMLESS else "")


def _other_files(files: Any, others: Any) -> Any:
    """Only the files that differ, since a recipe's list is too long to read."""
    try:
        return [f"{file['name']} {file['sha256'][:12]}" for file in files if file not in others]
    except (KeyError, TypeError):  # A registration's content is never validated.
        return files


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= LONGEST_VALUE else f"{text[:LONGEST_VALUE]}..."


def _events(chronology: Chronology) -> list[Event]:
    """In the order that the evidence gives. Where it gives none, the order that claims least."""
    registration, attestation = chronology.registration, chronology.attestation
    older: list[Event] = []
    newer: list[Event] = []
    for view, claim in sorted(chronology.training.items(), key=lambda entry: end_of(entry[1].until)):
        is_older = not attestation or end_of(claim.until) <= attestation.earliest
        event = Event(f"By {claim.until}", f"The training data of {view} ends", f"Documented: {claim.source}")
        (older if is_older else newer).append(event)
    captured, registered = [], []
    if attestation:
        when = f"{spoken(attestation.earliest)} to {spoken(attestation.latest)}"
        captured.append(Event(when, "The items are captured", f"The word of {attestation.collector}"))
    if follows := chronology.found.manifest.get("follows"):  # A follow-up is planned with it in sight.
        registered.append(Event("", f"The earlier record {follows[:16]} exists", "Named in the manifest"))
    if registration:
        frozen = [
            "protocol",
            *["models"] * bool(registration.encoders),
            *["items"] * bool(registration.items),
        ]
        what = f"The {', '.join(frozen)} and code are registered"
        when = f"By {spoken(chronology.existed_by)}" if chronology.existed_by else ""
        basis = "A time stamp" if when else "No time stamp"
        if chronology.precedes_capture() and not chronology.stamped_before_capture():
            basis += ". Only the collector's word puts this before capture"
        registered.append(Event(when, what, basis))
    if chronology.precedes_capture():
        events = [*older, *registered, *captured, *newer]
    else:
        events = [*older, *captured, *newer, *registered]
    return [*events, Event("", "This run computes the scores", "This record")]
