"""What an `overlap` record claims, and the figures that are set beside another record's."""

from capsule.analyses.overlap.wording import table
from capsule.study.analysis import Headline
from capsule.study.manifest import Json


def claims(manifest: Json, results: Json) -> dict[str, str | None]:
    return {"verdict": results["summary"]["verdict"]}


def figures(manifest: Json, results: Json) -> dict[str, Headline]:
    rows = table(results["cells"]).rows
    return {label: Headline(int(count.replace(",", "")), count) for label, count, *_ in rows}
