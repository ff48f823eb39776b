"""Two records side by side. A rerun and the note on a reference record are both told from this."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypeVar

from capsule.record import display
from capsule.record.feature_gap import FeatureGap, feature_gaps
from capsule.record.reading import Record
from capsule.storage import flattened
from capsule.study.analysis import Headline, analysis_named
from capsule.study.lock import PROTOCOL_LOCK
from capsule.study.manifest import ITEMS_LOCK, Json
from capsule.terminal import printable

Value = TypeVar("Value")
LONGEST_SETTING_SHOWN = 32


class RecordComparison:
    """Two records side by side. `str(comparison)` is what `capsule compare` prints.

    Each pair holds A's value and then B's, with None where a record has none.

    Attributes
    ----------
    settings : dict of str to pair
        The settings and the encoders' recipes that differ, under dotted keys.
    same_items, same_inputs : bool
        Whether the items are the same; and whether the pinned files are as well.
    features : dict of str to FeatureGap
        For each view: its `state`, and the `largest_difference` and `least_cosine` of comparable arrays.
    figures : dict of str to pair
        The headline figures. Each has a `value` and a `text`.
    claims : dict of str to pair
        The verdict, and whatever else a rerun must repeat.
    """

    def __init__(self, a: Record, b: Record) -> None:
        self.records = a, b

    def _of_each(self, read: Callable[[Record], Mapping[str, Value]]) -> dict[str, tuple[Value | None, ...]]:
        both = []
        for record in self.records:
            with record.expecting_form():
                both.append(read(record))
        return {key: tuple(own.get(key) for own in both) for own in both for key in own}

    @cached_property
    def settings(self) -> dict[str, tuple[Any, ...]]:
        return {key: (a, b) for key, (a, b) in self._of_each(_settings).items() if a != b}

    @cached_property
    def same_items(self) -> bool:
        return self.records[0].items == self.records[1].items

    @cached_property
    def same_inputs(self) -> bool:
        return self.records[0].json(ITEMS_LOCK) == self.records[1].json(ITEMS_LOCK)

    @cached_property
    def features(self) -> dict[str, FeatureGap]:
        return feature_gaps(*self.records)

    @cached_property
    def figures(self) -> dict[str, tuple[Headline | None, ...]]:
        return self._of_each(_figures)

    @cached_property
    def claims(self) -> dict[str, tuple[str | None, ...]]:
        return self._of_each(claims_of)

    @property
    def same_results(self) -> bool:
        return self.records[0].results_digest == self.records[1].results_digest

    def _rows(self) -> list[list[str]]:
        texts = {label: [own and own.text for own in pair] for label, pair in self.figures.items()}
        return [[label, *(text or "-" for text in pair)] for label, pair in (texts | self.claims).items()]

    def changes(self) -> list[str]:
        """Of what both records have, as it is printed: the claims, and then the figures."""
        rows = sorted(self._rows(), key=lambda row: row[0] not in self.claims)
        return [f"{label} {a} -> {b}" for label, a, b in rows if a != b and "-" not in (a, b)]

    def table(self, *titles: str) -> str:
        """The figures, and then the claims."""
        return display.columns(["", *titles], self._rows())

    def about_features(self) -> str:
        items = f"Items: {'identical' if self.same_items else 'different'}."
        return "\n".join([items, *(f"Features of {view}: {gap}." for view, gap in self.features.items())])

    def as_json(self) -> Json:
        """What `capsule compare --json` prints."""
        return {
            "records": list(map(_identity, self.records)),
            "same_results": self.same_results,
            "settings": self.settings,
            "same_items": self.same_items,
            "same_inputs": self.same_inputs,
            "features": {view: gap._asdict() for view, gap in self.features.items()},
            "figures": {label: [own and own.value for own in pair] for label, pair in self.figures.items()},
            "claims": self.claims,
        }

    def __str__(self) -> str:
        heads = [_heading(title, record) for title, record in zip("AB", self.records, strict=True)]
        settings = [[key, *map(_shortened, pair)] for key, pair in self.settings.items()]
        paragraphs = [
            "\n".join(heads),
            display.columns(["Settings that differ", *"AB"], settings)
            if settings
            else "Settings: identical.",
            self.about_features(),
            self.table(*"AB"),
            "The two have the same results digest." if self.same_results else "",
        ]
        return printable("\n\n".join(filter(None, paragraphs)))

    def __repr__(self) -> str:
        return f"<RecordComparison: {' and '.join(record.digest[:12] for record in self.records)}>"


def _settings(record: Record) -> Json:
    return dict(flattened(record.manifest | {"encoders": record.json(PROTOCOL_LOCK)["encoders"]}))


def _figures(record: Record) -> dict[str, Headline]:
    analysis = analysis_named(record.manifest["analysis"])
    return {} if record.withheld else analysis.figures(record.manifest, record.results)


def claims_of(record: Record) -> dict[str, str]:
    if record.withheld:
        return {"verdict": "withheld"}
    claims = analysis_named(record.manifest["analysis"]).claims(record.manifest, record.results)
    return {label: str(claim) for label, claim in claims.items() if claim is not None}


def _identity(record: Record) -> Json:
    with record.expecting_form():
        manifest = record.manifest
        return {
            "record": str(record.location),
            "digest": record.digest,
            "results_digest": record.results_digest,
            "study": manifest["name"],
            "analysis": manifest["analysis"],
            "stand_in": manifest.get("stand_in"),
        }


def _heading(title: str, record: Record) -> str:
    line = "{}: {record} ({analysis} study {study}, digest {digest:.12})".format(title, **_identity(record))
    return "\n".join(filter(None, [line, display.rehearsal(record)]))


def _shortened(value: Any) -> str:
    text = "-" if value is None else " ".join(str(value).split())
    return text if len(text) <= LONGEST_SETTING_SHOWN else f"{text[: LONGEST_SETTING_SHOWN - 3]}..."
