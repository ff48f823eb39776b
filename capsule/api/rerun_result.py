"""What a rerun found, and how it is told."""

from collections.abc import Iterator, Sequence

from capsule.api.result import Result
from capsule.errors import listed
from capsule.record import display
from capsule.record.comparison import RecordComparison
from capsule.record.reading import Record
from capsule.study.analysis import NO_VERDICT
from capsule.study.manifest import FORMAT, Json
from capsule.terminal import printable

# In any one value of features that the capsule computes: ten times what the encoders' tests allow.
FEATURE_TOLERANCE = 1e-4


class Rerun:
    """A record beside its rerun. `str(rerun)` is what `capsule rerun` prints.

    Attributes
    ----------
    outcome : {"confirmed", "not confirmed", "no verdict"}
        The last is for a record that is unscored or only describes, and from which nothing differs.
    confirmed : bool or None
        The same, with None for "no verdict".
    objections : list of str
        Why it is not confirmed.
    exact : bool
        Whether the two records have the same results digest.
    result : Result
        The new record.
    comparison : RecordComparison
        Of the record, as A, with the new one.
    """

    def __init__(
        self, original: Record, result: Result, *, from_inputs: bool, misnamed: Sequence[str]
    ) -> None:
        self._original, self._from_inputs, self._misnamed = original, from_inputs, misnamed
        self.result, self.comparison = result, RecordComparison(original, result.record)
        self.exact = self.comparison.same_results
        self.objections = [*(self._other_features() if from_inputs else ()), *self._other_claims()]
        self.confirmed = False if self.objections else None if result.verdict in NO_VERDICT else True
        self.outcome = {True: "confirmed", False: "not confirmed", None: "no verdict"}[self.confirmed]

    def _other_features(self) -> Iterator[str]:
        if not self.comparison.same_items:
            yield "The pinned files give other items than the record's."
        for label, gap in self.comparison.features.items():
            side, _, name = label.partition("/")
            supplied = self.result.manifest[side][name].keys() & {"features", "distances"}
            allowed = 0 if supplied else FEATURE_TOLERANCE
            if gap.largest_difference is None or gap.largest_difference > allowed:
                limit = "must be identical" if supplied else f"may differ by {allowed:g}"
                yield f"The pinned files give other features for {label} ({gap}), which {limit}."

    def _other_claims(self) -> Iterator[str]:
        for label, (claimed, found) in self.comparison.claims.items():
            if claimed != found and (claimed is not None or label == "verdict"):
                yield f'{label}: "{claimed or "-"}" in the record, but "{found or "-"}" in the rerun.'

    def as_json(self) -> Json:
        """What `capsule rerun --json` prints, but for where the new record lies."""
        return {
            "outcome": self.outcome,
            "confirmed": self.confirmed,
            "objections": self.objections,
            "exact": self.exact,
            "verdict": self.result.verdict,
            "seeds": self.result.manifest["seeds"],
            "from_inputs": self._from_inputs,
            "notes": list(self._notes()),
            "comparison": self.comparison.as_json(),
        }

    def _finding(self) -> str:
        if self.objections:
            return "\n".join(["Not confirmed.", *(f"  {objection}" for objection in self.objections)])
        if self.confirmed:
            return "Confirmed. The record gives the same verdict."
        return f"The record is {self.result.verdict}: it gives no verdict to confirm. Compare the figures."

    def _notes(self) -> Iterator[str]:
        seeds = self.comparison.settings.get("seeds")
        if self.exact:
            yield "The rerun is exact: it has the record's results digest."
        elif seeds:
            theirs, ours = (listed([*map(str, own)]) for own in seeds)
            yield f"The record's seeds were {theirs}, and the rerun's {ours}."
        elif (stored := self._original.json("manifest.json")["format"]) != FORMAT:
            yield f"The record has format {stored} and the rerun {FORMAT}, so their results digests differ."
        else:
            yield (
                "The rerun is not exact: it has another results digest. Another processor, or another "
                "version of the capsule or of a library, is enough for that."
            )
        if not seeds:
            figures = self.comparison.figures.values()
            if any(ours and theirs and ours.text != theirs.text for ours, theirs in figures):
                yield "The figures differ, though the seeds do not. Trust none that is far from the rerun's."
            yield "The seeds were the record's own. --seed S tries others."
        if not self._from_inputs:
            yield "The features were the record's own. --inputs DIR makes them from the pinned files."
        if self._misnamed:
            yield f"Not the built-in encoder's files, despite its name: {listed(self._misnamed)}."

    def __str__(self) -> str:
        with self._original.expecting_form():
            paragraphs = [
                display.rehearsal(self._original),
                self.result.manifest["title"],
                self.comparison.about_features() if self._from_inputs else "",
                self.comparison.table("record", "rerun"),
                display.wrapped(f"The rerun's verdict: {display.verdict(self.result.record)}"),
                display.wrapped(self._finding()),
                display.wrapped("\n".join(self._notes())),
            ]
        return printable("\n\n".join(filter(None, paragraphs)))

    def __repr__(self) -> str:
        return f"<Rerun: {self.outcome}, of digest {self._original.digest[:12]}>"
