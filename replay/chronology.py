"""The files under chronology/: their bindings, and what each of their statements is worth.

Invariants of a `Chronology`, from docs/chronology-format.md:
- its departures, grades and standing are derived here, and the record's summary agrees with them;
- *proved* rests on a token, and *attested* on a signature, that verified with the reviewer's own keys.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from replay.errors import CannotCheck, Disagreement, quote
from replay.grades import Changes, Facts, changes_between, period_end
from replay.keys import Keys
from replay.manifest import views
from replay.record import PIN, Record
from replay.shapes import agree, agree_keys, conform, require, require_keys

REGISTRATION, STAMP = "chronology/registration.json", "chronology/stamp.tst"
ATTESTATION, SIGNATURE = "chronology/attestation.json", "chronology/attestation.sig"
SUMMARY = "chronology/summary.json"
INSTANT = re.compile(r"\d{4}-\d\d-\d\dT([01]\d|2[0-3]):\d\d:\d\dZ", re.ASCII)
TRAINING = {"until": re.compile(r"[1-8]\d{3}(-\d\d){0,2}", re.ASCII), "source": re.compile("(?s).+")}
SHAPES: dict[str, dict[str, Any]] = {
    REGISTRATION: {"manifest": dict, "encoders": dict, "code": PIN["sha256"], "before_features": bool}
    | dict.fromkeys(["items", "replaces"], object),
    ATTESTATION: {"collector": re.compile(r"[A-Za-z0-9][A-Za-z0-9._@+-]{0,127}"), "items": PIN, "note": str}
    | {"earliest": INSTANT, "latest": INSTANT, "after_registration": object},
    SUMMARY: {"existed_by": object, "training": dict, "departures": list, "grades": dict, "standing": str},
}


@dataclass(frozen=True)
class Statement:
    about: str
    worth: str | None  # "proved", "attested" or "unchecked"; None if nothing is claimed.
    text: str


@dataclass(frozen=True)
class Graded:
    grade: str
    worth: str | None


@dataclass(frozen=True)
class Chronology:
    standing: str
    words: str
    worth: str | None
    registration: str | None  # Its SHA-256.
    departures: list[dict[str, Any]]
    grades: dict[str, Graded]
    statements: list[Statement]


def check_chronology(record: Record, keys: Keys) -> Chronology:
    keys.check_usable()
    evidence = _Evidence(record)
    registration, attestation, existed_by = evidence.registration, evidence.attestation, evidence.existed_by
    by_word = by_stamp = False
    if registration and attestation and registration["items"] is None:
        by_word = attestation["after_registration"] is not None
        by_stamp = existed_by is not None and existed_by <= attestation["earliest"]
    earliest = attestation["earliest"] if attestation else None
    changes = evidence.changes()
    facts = Facts(evidence.views, registration, changes, by_word or by_stamp, earliest, evidence.ends)
    departures = [{"path": list(path), "change": change} for path, change in changes.items()]
    grades, (standing, words) = facts.grades(), facts.standing()
    if evidence.summary:
        agree(evidence.summary["departures"], departures, "departures", SUMMARY)
        agree_keys(evidence.summary["grades"], grades, f"{SUMMARY}, grades")
        agree(evidence.summary["standing"], standing, "standing", SUMMARY)

    stamped, signed = evidence.verify(keys)
    order = "attested" if signed and (by_word or (by_stamp and stamped)) else "unchecked"
    worth = {"before-capture": order, "locked": order}
    worth |= {"before-features": "unchecked", "documented": "unchecked"}
    graded = {name: Graded(grade, worth.get(grade)) for name, grade in grades.items()}
    digest = evidence.pin(REGISTRATION)["sha256"] if registration else None
    statements = evidence.statements(stamped, signed)
    return Chronology(standing, words, worth.get(standing), digest, departures, graded, statements)


def require_evidence(record: Record, keys: Keys) -> None:
    """Each of the reviewer's keys had something to verify.

    Evidence that was removed looks like evidence that never was. If a record with no chronology passed,
    removing all of it would do what removing a part cannot.
    """
    present = record.paths("chronology")
    lacking = {}
    if keys.authority is not None and STAMP not in present:
        what = "its registration has no" if REGISTRATION in present else "it has no registration, and so no"
        lacking["--authority"] = f"{what} time stamp ({STAMP})"
    if keys.signers is not None and SIGNATURE not in present:
        lacking["--signers"] = f"it has no attestation, and so no signature ({SIGNATURE})"
    if lacking:
        unused = "; ".join(f"{option} was not used: {reason}" for option, reason in lacking.items())
        advice = f"If you expect none, leave out {' and '.join(lacking)}"
        raise CannotCheck("missing evidence", "the record", f"{unused}. The rest agrees. {advice}")


def _parsed(text: str, where: str, parse: Callable[[str], Any] = datetime.fromisoformat) -> Any:
    try:
        return parse(text)
    except ValueError as error:
        raise Disagreement("form", where, f"expected a date that exists, found {quote(text)}") from error


class _Evidence:
    """The files, well formed and bound to the record. An absent one is None. Instants sort as text."""

    def __init__(self, record: Record) -> None:
        self.record, self.pin = record, record.pin
        self.views = {f"{side}/{name}": view for side, name, view in views(record.manifest)}
        present = record.paths("chronology")
        self.registration = self._load(REGISTRATION) if {REGISTRATION, STAMP} & {*present} else None
        self.attestation = self._load(ATTESTATION) if ATTESTATION in present else None
        self.signature = record.read(SIGNATURE) if self.attestation else None
        self.summary = self._load(SUMMARY) if self.registration or self.attestation else None
        self.existed_by: str | None = None
        self.ends: dict[str, str] = {}  # Of each documented model's training data.
        if self.summary:
            self._check_stamp(self.summary["existed_by"], STAMP in present)
            self._check_training(self.summary["training"])
        if self.attestation:
            self._check_attestation(self.attestation)

    def _load(self, path: str) -> dict[str, Any]:
        conform(value := self.record.json(path), SHAPES[path] | {"format": (1,)}, path)
        for key in ("items", "replaces", "after_registration"):
            if value.get(key) is not None:
                conform(value[key], PIN, f"{path}, {key}")
        return value

    def _pins_the_items(self) -> bool:
        pinned = self.registration and self.registration["items"]
        return bool(pinned and pinned["sha256"] == self.pin("items.lock.json")["sha256"])

    def _check_stamp(self, existed_by: Any, stamped: bool) -> None:
        conform(existed_by, INSTANT if stamped else (None,), f"{SUMMARY}, existed_by")
        if stamped:
            _parsed(existed_by, f"{SUMMARY}, existed_by")
            if bytes.fromhex("0420" + self.pin(REGISTRATION)["sha256"]) not in self.record.read(STAMP):
                raise Disagreement("time stamp", STAMP, f"the token is for other bytes than {REGISTRATION}")
            self.existed_by = existed_by

    def _check_training(self, training: dict[str, Any]) -> None:
        where = f"{SUMMARY}, training"
        encoders = {name: view["encoder"] for name, view in self.views.items() if "encoder" in view}
        require_keys(training, [], where, optional=encoders)
        for name, entry in training.items():
            conform(entry, TRAINING, f"{where}, {name}")
            self.ends[name] = _parsed(entry["until"], f"{where}, {name}", period_end)
        for name, encoder in encoders.items():
            if isinstance(encoder, dict):
                agree(training.get(name), encoder.get("training"), "training", f"{where}, {name}")

    def _check_attestation(self, attestation: dict[str, Any]) -> None:
        earliest, latest = attestation["earliest"], attestation["latest"]
        ordered = _parsed(earliest, ATTESTATION) < _parsed(latest, ATTESTATION)
        require(ordered, "attestation", f"{ATTESTATION}, latest", f"an instant after {earliest}", latest)
        agree_keys(attestation["items"], self.pin("items.lock.json"), f"{ATTESTATION}, items")
        if (after := attestation["after_registration"]) is not None:
            where = f"{ATTESTATION}, after_registration"
            itemless = self.registration and self.registration["items"] is None
            require(itemless, "attestation", where, "null, since no registration precedes the items", after)
            agree_keys(after, self.pin(REGISTRATION), where)
        if self.existed_by and self._pins_the_items():
            expected = f"an instant before {self.existed_by}, by when the items were pinned"
            require(earliest < self.existed_by, "attestation", f"{ATTESTATION}, earliest", expected, earliest)

    def changes(self) -> Changes:
        if self.registration is None:
            return {}
        registered = dict(self.registration)
        found = {
            "manifest": self.record.json("manifest.json"),
            "encoders": self.record.json("protocol.lock.json")["encoders"],
            "code": self.record.json("environment.json").get("code_sha256"),
        }
        conform(found["code"], str, "environment.json, code_sha256")
        if registered["items"] is not None:
            registered["items"] = registered["items"]["sha256"]
            found["items"] = self.pin("items.lock.json")["sha256"]
        parts = (changes_between(registered[key], found[key], key) for key in found)
        return {path: change for part in parts for path, change in part.items()}

    def verify(self, keys: Keys) -> tuple[bool, bool]:
        """Whether a token, and whether a signature, verified. One that fails with a key is a disagreement."""
        stamped = signed = False
        if self.existed_by and keys.authority is not None:
            proved = keys.existed_by(self.record.read(STAMP), self.pin(REGISTRATION)["sha256"], STAMP)
            agree(self.existed_by, proved, "time stamp", f"{SUMMARY}, existed_by")
            stamped = True
        if self.attestation and self.signature is not None and keys.signers is not None:
            message, collector = self.record.read(ATTESTATION), self.attestation["collector"]
            keys.verify_signature(message, self.signature, collector, SIGNATURE)
            signed = True
        return stamped, signed

    def statements(self, stamped: bool, signed: bool) -> list[Statement]:
        said, proof = [], "proved" if stamped else "unchecked"
        if registration := self.registration:
            when = f"existed by {self.existed_by}" if self.existed_by else "has no time stamp"
            said.append(("registration", proof, f"Registration {self.pin(REGISTRATION)['sha256']} {when}."))
            if self.existed_by and self._pins_the_items():
                said.append(("items", proof, f"The items {when}."))
            if replaced := registration["replaces"]:
                said.append(("replaces", "unchecked", f"It replaces registration {replaced['sha256']}."))
        if attestation := self.attestation:
            text = "{collector}: captured between {earliest} and {latest}"
            text += ", after the registration." if attestation["after_registration"] else "."
            text += " Note: {note}" if attestation["note"] else ""
            said.append(("capture", "attested" if signed else "unchecked", text.format_map(attestation)))
        for view, entry in self.summary["training"].items() if self.summary else ():
            text = f"{view}: no training data after {entry['until']}, according to: {entry['source']}"
            said.append(("training", "unchecked", text))
        return [Statement(*statement) for statement in said]
