"""What commit 27a5706 wrote is still read, and what it printed is still printed. See README.md.

Everything here goes through the command lines, so that no move of a module calls for a change to it.
"""

import csv
import hashlib
import html
import io
import json
import re
import shutil
import tomllib
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
import tomli_w

from tests.conftest import assert_replays, replay, skip_unless_in_ci

FROZEN = Path(__file__).parent / "format-1"
EVERY_FILE = "c783a8aeee0855e55babd746bbd6c3be86a69c3d68ab256c370e9ee95a46356b"
DIGESTS = {
    "design": "964c4d8bf7b6ed32d42b0a492ba21b6ebec95eee326be357d1e6a567e6968812",
    "design-described": "be740402fc4ac3a6c1a5fe68b94c71b0b37f6b25212f73e21922cfaaa7490195",
    "map-pairs": "e55270e09d5a1e102bc8beb8b3ddf1dd3004d578e916851a0d7c56d2e27336ae",
    "map-paper": "300dc1c309809d674bed7c0e69d28fcb3d38a23aa9bf3c22da87531540f37725",
    "map-part": "de5a7507f7fd615a53db3fe95e8e0899e924ef7f006450e00a6ab7a74571ecfe",
    "map-search": "475886c01164d849044a76840c02c11034f50fdcfd349d4cb1a5eb912e3ad62e",
    "map-unpaired": "1e9fb3c66fa89451c4a8954b12197dbf20aae42ef6a61084d3933a337d64e18c",
    "map-unpaired-labels": "514b7b0f2e3f42c6a1384f12833c7eb5fd15bc24f3e85333179e347820ff4527",
    "match-conditions": "5484b36a7d295c4328a35880194c6db92877a355957cb3be5032d9be1fe94807",
    "match-enumerated": "3f2b723bc0a2a6bacf141e4eeb1fff47fab57a26f976943c79938e10d169e066",
    "match-failed": "0c756266c2e4f7d17f250db90cc2038eb174b65f60daf45fb0aaa5c02a2c9bc0",
    "match-searched": "320f1b2009c2f9b5a04ed7a2fe370808846b887d6df0790ff3fcc33f1ee7a3b6",
    "match-unpaired": "bd818b0ad6a900d9f937705c731472062b74ccea96b0798e5370bc2b8777a237",
    "overlap": "81aae8c966a051ea5033a6f8e460926731d65cd27f9152ab11c78d9c98acb339",
    "overlap-study": "66295f68162183b6fe9d39ce32da826ea985c05c5aa859649c70ea0b2001ec73",
    "registered": "5209ab40450f8fc274bddbe36d0bdaaad36a1eeeed817527f4af9856ee7de0ec",
}
DEPOSITED = "map-unpaired-labels"
DEPOSIT_DIGEST = "922ead5fd5839b4f9c94fb606f55c7dfbccf9fcb9c38db7e68e0ca61718b258b"
FAILED = "match-failed"
MAPS = [name for name in DIGESTS if name.startswith(("map", "design"))]
STUDIES = sorted(path.parent.name for path in FROZEN.glob("studies/*/study.toml"))

ALIGN = "align inputs/x.npy inputs/y.npy --clusters 5 --restarts 3 --steps 4"
LABELS = "--labels inputs/labels.txt"
COMMANDS = {
    "match-enumerated": "match inputs/six-x.npy inputs/six-y.npy",
    "match-searched": "match inputs/sixteen-x.csv inputs/sixteen-y.csv --effort 0.1",
    "match-unpaired": "match inputs/eight-x.npy inputs/eight-y.npy --unpaired",
    "map-paper": f"{ALIGN} --method paper --holdout 0 {LABELS}",
    "map-pairs": f"{ALIGN} --method paper --pairs 5 --seeds 2",
    "map-unpaired": f"{ALIGN} --unpaired --batch 40",
    "map-unpaired-labels": f"{ALIGN} --method paper --unpaired {LABELS} {LABELS}",
    "overlap": "overlap inputs/sources.csv inputs/val.txt --mapping inputs/links.csv "
    "--features inputs/near-x.npy inputs/near-y.npy",
}

# Words of the verdict, and a headline figure.
PAGES = {
    "design": ("aligned by class, without pairs", "+90.0%"),
    "design-described": ("no verdict", "100.0%"),
    "map-pairs": ("both work", "0.0395"),
    "map-paper": ("both work", "0.0221"),
    "map-part": ("both work", "0.0383"),
    "map-search": ("both work", "0.0288"),
    "map-unpaired": ("no verdict", "0.8614"),
    "map-unpaired-labels": ("no verdict", "100.0%"),
    "match-conditions": ("recovered the true pairing", "5 of 5"),
    "match-enumerated": ("recovered the true pairing", "6 of 6"),
    "match-failed": ("withheld", "1 of 2"),
    "match-searched": ("recovered the true pairing", "16 of 16"),
    "match-unpaired": ("no truth is known", "6.455e-06"),
    "overlap": ("the two sides overlap", "37.5%"),
    "overlap-study": ("the two sides overlap", "12.5%"),
    "registered": ("recovered the true pairing", "5 of 5"),
}

# Where in results.json a number is forged.
FORGERIES = [
    ("design", "cells/0/scores/test/x_to_y/by_group/group-5/foscttm"),
    ("design", "summary/pairings/0/effects/blind-gain/test/x_to_y/foscttm/mean"),
    ("design", "summary/pairings/0/decision/gains/blind/random/least"),
    ("design-described", "cells/1/scores/test/y_to_x/foscttm"),
    ("map-pairs", "cells/1/gate/objective"),
    ("map-paper", "cells/0/scores/ridge/x_to_y/foscttm"),
    ("map-part", "cells/0/scores/blind/y_to_x/foscttm"),
    ("map-search", "cells/0/objectives/challenger"),
    ("map-unpaired", "cells/0/objectives/paper"),
    ("map-unpaired-labels", "cells/0/scores/blind/x_to_y/class_hit/0"),
    ("match-conditions", "cells/3/truth_cost"),
    ("match-enumerated", "cells/0/gap"),
    ("match-failed", "cells/0/pearson"),
    ("match-searched", "cells/0/rival_cost"),
    ("match-unpaired", "cells/0/pearson"),
    ("overlap", "cells/0/join/matched/rows"),
    ("overlap", "cells/0/near_duplicates/y/cosines/0"),
    ("overlap-study", "cells/0/files/contents"),
    ("registered", "cells/0/truth_pearson"),
]

# Patterns of places in the JSON. The manual promises that these hold words, but not which.
WORDS = r"/not_proved$|^/records/\d+/(verdict|coverage|error/.*|chronology/(words|statements/\d+/text))$"
# Another BLAS may take a search along another path. It still finds the planted clusters, but may order
# the rows within one differently, and may break a tie between two starts the other way.
BLIND = r"/(blind|blind-gain|objectives|gate)/|^(/cells/\d+)?/foscttm$|^/cells/[01]/scores/test/"
BY_ROUNDING = r"/(chosen|gate/state)$"
WITHIN_CLUSTERS = r"/(recall|within_class)"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and path.name != ".DS_Store")
    return dict(sorted((path.relative_to(folder).as_posix(), path.read_bytes()) for path in found))


def sums(contents):
    return "".join(f"{sha256(content)}  {name}\n" for name, content in contents.items()).encode()


def record(name):
    return FROZEN / "records" / name


def printed(name):
    return json.loads((FROZEN / "printed" / f"{name}.json").read_bytes())


def succeeded(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def keys():
    for program in ("openssl", "ssh-keygen"):
        if not shutil.which(program):
            skip_unless_in_ci(f"{program} is not installed")
    return "--authority", FROZEN / "keys/authority.pem", "--signers", FROZEN / "keys/allowed_signers"


def assert_holds(found, frozen, slack, at=""):
    """`found` may have more keys. `slack(at)` is a number's tolerance, or None if any value will do."""
    tolerance = slack(at)
    if isinstance(frozen, dict):
        assert isinstance(found, dict) and frozen.keys() <= found.keys(), at
        for key, value in frozen.items():
            assert_holds(found[key], value, slack, f"{at}/{key}")
    elif tolerance is None:
        assert type(found) is type(frozen), at
    elif isinstance(frozen, list):
        assert isinstance(found, list) and len(found) == len(frozen), at
        for index, value in enumerate(frozen):
            assert_holds(found[index], value, slack, f"{at}/{index}")
    elif isinstance(frozen, float):
        assert found == pytest.approx(frozen, rel=1e-6, abs=tolerance), at
    else:
        assert (found, type(found)) == (frozen, type(frozen)), at


def slack_of_replay(at):
    return None if re.search(WORDS, at) else 1e-9


def slack_of_run(at):
    if re.search(BLIND, at):
        return None if re.search(f"{BY_ROUNDING}|{WITHIN_CLUSTERS}", at) else 0.05
    return None if re.search(BY_ROUNDING, at) else 1e-9


def assert_as_printed(output, name):
    """A new record has its own timings, and so its own digest."""
    digest = sha256(Path("records", name, "SHA256SUMS").read_bytes())
    assert_holds(json.loads(output), printed(name) | {"digest": digest, "format": 2}, slack_of_run)


def assert_replays_as_printed(location, name, *options):
    frozen, checked = printed(f"{name}.replay"), replay(location, "--json", *options)
    frozen["records"][0]["path"] = str(location)
    assert checked.returncode == frozen["exit_code"], checked.stdout + checked.stderr
    assert_holds(json.loads(checked.stdout), frozen, slack_of_replay)


def assert_reports(capsule, location, name):
    succeeded(capsule("report", location, "--out", "page.html"))
    page = Path("page.html").read_text(encoding="utf-8")
    text = re.sub(r"<(style|svg)\b.*?</\1>|<[^>]*>", " ", page, flags=re.DOTALL)
    text = " ".join(html.unescape(text).lower().split())
    for words in (*PAGES[name], DIGESTS[name]):
        assert words in text


def assert_partners(output, name):
    frozen = (FROZEN / "printed" / name).read_text()
    found, expected = (list(csv.reader(io.StringIO(text))) for text in (output, frozen))
    assert found[0] == expected[0]
    assert [row[:3] for row in found] == [row[:3] for row in expected]
    similarities = [float(row[3]) for row in expected[1:]]
    assert [float(row[3]) for row in found[1:]] == pytest.approx(similarities, abs=2e-6)


def test_no_fixture_was_edited_added_or_lost():
    assert sha256(sums(files(FROZEN))) == EVERY_FILE
    assert sorted([*COMMANDS, *STUDIES]) == sorted(DIGESTS) == sorted({name for name, _ in FORGERIES})


@pytest.mark.parametrize("name", DIGESTS)
def test_a_record_has_its_digest(name):
    assert sha256((record(name) / "SHA256SUMS").read_bytes()) == DIGESTS[name]


@pytest.mark.parametrize("name", DIGESTS)
def test_a_record_replays_as_it_did(name):
    assert printed(f"{name}.replay")["exit_code"] == (2 if name == FAILED else 0)
    options = keys() if name == "registered" else ()
    assert_replays_as_printed(record(name), name, "--expect", DIGESTS[name], *options)


def test_without_the_keys_a_chronology_agrees_but_is_unchecked():
    (found,) = json.loads(succeeded(replay(record("registered"), "--json")))["records"]
    assert {statement["worth"] for statement in found["chronology"]["statements"]} == {"unchecked"}


@pytest.mark.parametrize("name", DIGESTS)
def test_a_record_reports(capsule, name):
    assert_reports(capsule, record(name), name)


@pytest.mark.parametrize("name", DIGESTS)
def test_a_record_deposits_and_the_deposit_replays(capsule, name):
    made = json.loads(succeeded(capsule("deposit", record(name), "--out", "new.zip", "--json")))
    assert (made["deposit"], made["digest"]) == ("new.zip", DIGESTS[name])
    checked, frozen = replay("new.zip", "--json"), printed(f"{name}.replay")
    assert checked.returncode == frozen["exit_code"], checked.stdout + checked.stderr
    (found,) = json.loads(checked.stdout)["records"]
    assert (found["error"] and found["error"]["check"]) == ("failed cells" if name == FAILED else None)
    assert (found["digest"], found["deposit_digest"]) == (DIGESTS[name], made["deposit_digest"])


@pytest.mark.parametrize("digest", [DIGESTS[DEPOSITED], DEPOSIT_DIGEST], ids=["record", "deposit"])
def test_the_deposit_replays_under_either_digest(digest):
    assert_replays_as_printed(FROZEN / "deposit.zip", "deposit", "--expect", digest)


def test_the_deposit_reports(capsule):
    assert_reports(capsule, FROZEN / "deposit.zip", DEPOSITED)


@pytest.mark.parametrize("name", MAPS)
def test_a_map_gives_the_same_partners(capsule, name):
    done = capsule("apply", record(name), FROZEN / "inputs/new-x.npy", "--top", 3)
    assert_partners(succeeded(done), f"{name}.apply.csv")


def test_a_chosen_cell_gives_the_same_partners_from_y_to_a_gallery(capsule):
    rows, gallery = FROZEN / "inputs/new-y.npy", FROZEN / "inputs/new-x.npy"
    options = ("--side", "y", "--gallery", gallery, "--top", 2, "--cell", "x__y__seed1")
    assert_partners(succeeded(capsule("apply", record("map-pairs"), rows, *options)), "map-pairs.apply-y.csv")


@pytest.mark.parametrize(("name", "place"), FORGERIES)
def test_a_forged_number_is_rejected(tmp_path, name, place):
    forged = shutil.copytree(record(name), tmp_path / name)
    results = json.loads((forged / "results.json").read_bytes())
    *parents, key = (int(part) if part.isdecimal() else part for part in place.split("/"))
    holder = reduce(getitem, parents, results)
    holder[key] += 1 if isinstance(holder[key], int) else -0.01 if holder[key] > 0.5 else 0.01
    (forged / "results.json").write_text(json.dumps(results))
    (forged / "SHA256SUMS").unlink()
    (forged / "SHA256SUMS").write_bytes(sums(files(forged)))
    checked = replay(forged, "--json")
    assert checked.returncode == 1, checked.stdout + checked.stderr
    # It is the number that is noticed, and not the resealing.
    named = next(part for part in reversed(place.split("/")) if not part.isdecimal())
    assert named in json.dumps(json.loads(checked.stdout)["records"][0]["error"])


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_runs_without_being_locked_again(capsule, name):
    study, out = shutil.copytree(FROZEN / "studies" / name, Path("study")), f"records/{name}"
    output = succeeded(capsule("run", study, "--out", out, "--json"))
    assert files(study) == files(FROZEN / "studies" / name)
    assert_replays(out)
    if name == FAILED:  # Nothing stops its second cell this time.
        assert json.loads(output)["summary"]["verdict"] == "recovered"
    else:
        assert_as_printed(output, name)


@pytest.mark.parametrize(
    ("name", "table", "change"),
    [
        *((name, "", {"seeds": [41]}) for name in STUDIES if name != "overlap-study"),
        ("match-conditions", "match", {"effort": 0.123}),
        ("overlap-study", "overlap", {"threshold": 0.41}),
        ("map-search", "map", {"steps": 41}),
        ("map-search", "map", {"nulls": 41}),
        ("map-search", "map", {"method": "paper"}),
        ("map-search", "map", {"baselines": ["paper"]}),  # Format 1 had no such setting.
        ("map-part", "map", {"holdout": 20}),
        ("design", "map", {"clusters": 41}),
        ("design", "map.design", {"bootstrap": 41}),
        ("design", "map.design.decision", {"closes": 0.41}),
    ],
)
def test_a_lock_is_refused_once_a_setting_changes(capsule, name, table, change):
    file = shutil.copytree(FROZEN / "studies" / name, Path("study")) / "study.toml"
    manifest = tomllib.loads(file.read_text())
    file.write_text(tomli_w.dumps(manifest))
    assert "not the locked ones" not in capsule("status", "study").stderr  # The spelling is not pinned.
    reduce(lambda outer, key: outer.setdefault(key, {}), filter(None, table.split(".")), manifest).update(
        change
    )
    file.write_text(tomli_w.dumps(manifest))
    refused = capsule("run", "study", "--out", "record")
    assert refused.returncode == 2 and "are not the locked ones" in refused.stderr


def test_a_registered_study_keeps_its_stamp_and_attestation_in_a_new_record(capsule):
    """Later code departs from the registration, which is said, but takes none of the evidence away."""
    succeeded(capsule("run", shutil.copytree(FROZEN / "studies/registered", Path("study")), "--out", "new"))
    found, frozen = (
        output["records"][0]["chronology"]
        for output in (json.loads(succeeded(replay("new", "--json", *keys()))), printed("registered.replay"))
    )
    assert found["registration"] == frozen["registration"]
    worths = {statement["about"]: statement["worth"] for statement in found["statements"]}
    assert worths.items() >= {"registration": "proved", "items": "proved", "capture": "attested"}.items()
    assert all(re.search("code|format", str(departure)) for departure in found["departures"])


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_prints_what_it_did(capsule, name):
    shutil.copytree(FROZEN / "inputs", "inputs")
    assert_as_printed(succeeded(capsule(*COMMANDS[name].split(), "--out", f"records/{name}", "--json")), name)
    assert_replays(f"records/{name}")
