"""The chronology, with a real authority and real SSH keys."""

import json
import shutil
import subprocess
from datetime import datetime, timedelta

import pytest

from replay.display import record_text
from replay.keys import Keys
from replay.verify import verify
from tests.authority import Authority, Collector
from tests.conftest import replay
from tests.replay.dating import FUTURE, PAST, Study, stamped_at
from tests.replay.forging import edit_json, pin, single_changes, write_sums
from tests.replay.outcomes import accepted, refused, rejected


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    return Collector(tmp_path_factory.mktemp("collector"))


@pytest.fixture(scope="module")
def keys(authority, collector):
    return Keys(authority.root.read_bytes(), collector.allowed_signers.read_bytes())


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path / "record")


@pytest.fixture
def full(study, authority, collector):
    study.register().stamp(authority).attest(collector).claim()
    return study


def worths(record, keys):
    outcome = verify(record, keys=keys)
    assert outcome.error is None
    found = outcome.chronology
    assert {graded.worth for graded in found.grades.values() if graded.grade == "locked"} <= {found.worth}
    return {statement.about: statement.worth for statement in found.statements} | {"standing": found.worth}


def fails(record, keys, reason, code=1):
    outcome = verify(record, keys=keys)
    assert (outcome.exit_code, outcome.chronology) == (code, None), outcome.error
    assert reason in str(outcome.error)


UNKNOWN = ("unknown",) * 3


def test_each_statement_is_worth_what_the_reviewers_keys_show(full, keys):
    for given, expected in [
        (Keys(), ["unchecked", "unchecked", "unchecked"]),
        (Keys(authority=keys.authority), ["proved", "unchecked", "unchecked"]),
        (Keys(signers=keys.signers), ["unchecked", "attested", "unchecked"]),
        (keys, ["proved", "attested", "attested"]),
    ]:
        assert worths(full.record, given) == dict(
            zip(["registration", "capture", "standing"], expected, strict=True)
        )


def test_the_collectors_word_needs_no_stamp_and_proves_nothing(study, collector, keys):
    record = study.register().attest(collector, PAST, word=True).claim()
    keys = Keys(signers=keys.signers)
    assert worths(record, keys) == {
        "registration": "unchecked",
        "capture": "attested",
        "standing": "attested",
    }
    assert "has no time stamp" in " ".join(record_text(verify(record, keys=keys), brief=True).split())


@pytest.mark.parametrize(
    ("steps", "standing", "no_stamp"),
    [
        ("register attest", "before-features", "its registration has no time stamp"),
        ("register stamp", "before-features", None),
        ("register", "before-features", "its registration has no time stamp"),
        ("attest", "exploratory", "it has no registration"),
        ("", None, "it has no registration"),
    ],
)
def test_a_key_with_nothing_to_verify_never_passes(
    steps, standing, no_stamp, study, authority, collector, keys
):
    for step in steps.split():
        getattr(study, step)(*{"stamp": [authority], "attest": [collector]}.get(step, []))
    record = study.claim(standing, UNKNOWN) if steps else study.record
    write_sums(record)
    accepted(record)
    for given in (Keys(authority=keys.authority), Keys(signers=keys.signers), keys):
        outcome = verify(record, keys=given)
        text = record_text(outcome, brief=True)
        stampless, unsigned = (
            bool(given.authority and no_stamp),
            bool(given.signers) and "attest" not in steps,
        )
        assert outcome.exit_code == (2 if stampless or unsigned else 0)
        assert (f"--authority was not used: {no_stamp}" in text) == stampless
        assert ("--signers was not used: it has no attestation" in text) == unsigned


def test_a_disagreement_outranks_missing_evidence(record, keys):
    with edit_json(record / "results.json") as results:
        results["summary"]["verdict"] = "recovered"
    write_sums(record)
    fails(record, keys, "verdict")


def test_one_records_evidence_does_not_cover_another(full, honest, authority):
    checked = replay(full.record, honest, "--json", "--authority", authority.root)
    statuses = [record["status"] for record in json.loads(checked.stdout)["records"]]
    assert (checked.returncode, statuses) == (2, ["agrees", "could not check"])


def test_the_results_digest_misses_a_removed_chronology_and_a_key_does_not(full, keys):
    expected = verify(full.record).results_digest
    shutil.rmtree(full.folder)
    write_sums(full.record)
    assert [verify(full.record, expected, given).exit_code for given in (None, keys)] == [0, 2]


def test_a_stamp_after_capture_locks_nothing(study, authority, collector, keys):
    study.register(pinned=True).stamp(authority).attest(collector, PAST)
    rejected(study.claim(), "expected 'unknown', found 'locked'")
    training = {"x/a": {"until": "2019", "source": "s"}, "x/b": {"until": "2020-01-01", "source": "s"}}
    record = study.claim("before-features", ("documented", "unknown", "unknown"), training=training)
    expected = {"registration": "proved", "items": "proved", "capture": "attested", "training": "unchecked"}
    assert worths(record, keys) == expected | {"standing": "unchecked"}
    assert verify(record, keys=keys).chronology.grades["x/a"].worth == "unchecked"
    study.attest(collector, FUTURE)
    rejected(study.claim("before-features", UNKNOWN, training={}), "by when the items were pinned")


def test_a_stamp_precedes_capture_only_with_its_accuracy_added(full, collector):
    existed_by = datetime.fromisoformat(full.summary["existed_by"])
    accepted(full.attest(collector, FUTURE | {"earliest": f"{existed_by:%FT%TZ}"}).claim())
    full.attest(collector, FUTURE | {"earliest": f"{existed_by - timedelta(seconds=1):%FT%TZ}"})
    accepted(full.claim("before-features", UNKNOWN))


def test_what_is_exploratory(study, collector, tmp_path, honest):
    assert verify(honest).chronology.standing == "exploratory"
    accepted(study.attest(collector).claim("exploratory", UNKNOWN))
    rejected(study.register(before_features=False).claim("before-features", UNKNOWN), "'exploratory'")
    supplied = Study(tmp_path / "supplied", kind="features").register().attest(collector, word=True)
    accepted(supplied.claim("exploratory", UNKNOWN))


def swap_model(study):
    with edit_json(study.record / "protocol.lock.json") as lock:
        lock["encoders"]["x/b"]["files"] = {"weights": pin(b"other")}
    return ["encoders", "x/b", "files"], "added", ("locked", "unknown", "locked")


def rename_model(study):
    with edit_json(study.record / "manifest.json") as manifest:
        manifest["y"]["c"]["encoder"] = "other"
    return ["manifest", "y", "c", "encoder"], "changed", ("locked", "locked", "unknown")


def edit_protocol(study):
    with edit_json(study.record / "manifest.json") as manifest:
        manifest["match"]["effort"] = 2.0
    return ["manifest", "match", "effort"], "changed", ("locked",) * 3


def edit_code(study):
    (study.record / "environment.json").write_text(json.dumps({"code_sha256": "d" * 64}))
    return ["code"], "changed", ("locked",) * 3


@pytest.mark.parametrize("change", [swap_model, rename_model, edit_protocol])
def test_a_change_after_registration_cannot_be_hidden(full, keys, change):
    change(full)
    rejected(full.claim(), "departures")
    rejected(full.register().claim(), "the token is for other bytes")

    # The new registration's hash, trailing the old token, passes every check that needs no key.
    with (full.folder / "stamp.tst").open("ab") as token:
        token.write(bytes.fromhex("0420" + full.pin("chronology/registration.json")["sha256"]))
    assert set(worths(full.claim(), Keys()).values()) == {"unchecked"}
    fails(full.record, keys, "message imprint mismatch")


@pytest.mark.parametrize("change", [swap_model, rename_model, edit_protocol, edit_code])
def test_a_listed_departure_costs_the_standing_and_only_its_own_lock(full, change):
    path, kind, grades = change(full)
    departures = [{"path": path, "change": kind}]
    rejected(full.claim("before-capture", grades, departures=departures), "standing")
    text = record_text(verify(full.claim("exploratory", grades)), brief=True)
    assert "the record agrees" in text and f"departure  {' > '.join(path)}: {kind} (material)." in text


def test_a_new_title_is_harmless_and_other_items_are_not(study):
    study.register(pinned=True)
    with edit_json(study.record / "manifest.json") as manifest:
        manifest["title"] = "new"
    title = {"path": ["manifest", "title"], "change": "changed"}
    accepted(study.claim("before-features", UNKNOWN, departures=[title]))
    study.register(items=pin(b"other"))
    accepted(study.claim("exploratory", UNKNOWN, departures=[{"path": ["items"], "change": "changed"}]))


def test_a_registration_without_a_side_locks_none_of_it(study, collector):
    manifest = json.loads((study.record / "manifest.json").read_bytes())
    study.register(manifest=manifest | {"x": None}).attest(collector, word=True)
    departures = [{"path": ["manifest", "x"], "change": "changed"}]
    accepted(study.claim("exploratory", ("unknown", "unknown", "locked"), departures=departures))


def test_departures_are_strict_and_ordered(study):
    lock = json.loads((study.record / "protocol.lock.json").read_bytes())["encoders"]
    study.register(
        encoders=lock | {"x/a": {"b": 1, "a": [{"p": 1, "q": 2}], "c": {"same": 1.0, "gone": {"d": 1}}}}
    )
    with edit_json(study.record / "protocol.lock.json") as lock:
        lock["encoders"]["x/a"] = {"a": [{"q": 2, "p": 1}], "b": 1.0, "c": {"same": 1.0}, "B": None}
    listed = {"": "reordered", "B": "added", "a": "changed", "b": "changed", "c gone": "removed"}
    departures = [{"path": ["encoders", "x/a", *path.split()], "change": listed[path]} for path in listed]
    accepted(study.claim("exploratory", UNKNOWN, departures=departures))
    rejected(study.claim("exploratory", UNKNOWN, departures=departures[::-1]), "departures")


def test_reordered_views_keep_their_locks(study, collector):
    manifest = json.loads((study.record / "manifest.json").read_bytes())
    study.register(manifest=manifest | {"x": dict(reversed(manifest["x"].items()))})
    departures = [{"path": ["manifest", "x"], "change": "reordered"}]
    accepted(study.attest(collector, word=True).claim("exploratory", departures=departures))


@pytest.mark.parametrize(
    ("period", "day"),
    [
        ("2014", "2015-01-01"),
        ("2014-12", "2015-01-01"),
        ("2015-01", "2015-02-01"),
        ("2016-02-28", "2016-02-29"),
    ],
)
def test_a_period_ends_when_it_has_ended_everywhere(period, day, study, collector):
    training = {"x/a": {"until": period, "source": "s"}}
    for time, grade in (("12:00:00", "documented"), ("11:59:59", "unknown")):
        study.attest(collector, PAST | {"earliest": f"{day}T{time}Z"})
        accepted(study.claim("exploratory", (grade, "unknown", "unknown"), training=training))
    training["x/a"]["until"] = "2015-02-29"
    rejected(study.claim("exploratory", UNKNOWN, training=training), "a date that exists")


def test_no_value_of_the_chronology_changes_unnoticed(full, keys):
    for name in ("summary.json", "attestation.json", "registration.json"):
        honest = (full.folder / name).read_bytes()
        for trail, forged in list(single_changes(json.loads(honest)))[:: 9 if name[0] == "r" else 1]:
            (full.folder / name).write_text(json.dumps(forged))
            write_sums(full.record)
            assert verify(full.record, keys=keys).exit_code == 1, (name, trail)
        (full.folder / name).write_bytes(honest)


def test_no_file_of_the_chronology_goes_or_comes_unnoticed(full):
    for path in list(full.folder.iterdir()):
        content = path.read_bytes()
        path.unlink()
        write_sums(full.record)
        assert verify(full.record).exit_code == 1, path.name
        path.write_bytes(content)
    (full.folder / "authority.pem").write_text("")
    rejected(full.claim(), "extra: chronology/authority.pem")
    (full.folder / "stamp.tst").write_bytes(bytes(2**20 + 1))
    refused(full.record, "limit: chronology/stamp.tst")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"items": pin(b"other")}, "attestation.json, items"),
        ({"after_registration": pin(b"other")}, "after_registration"),
        ({"latest": FUTURE["earliest"]}, "an instant after"),
        ({"latest": "2900-02-30T00:00:00Z"}, "a date that exists"),
        ({"collector": "-f/keys"}, "collector"),
    ],
)
def test_a_signed_attestation_is_still_bound_to_the_record(full, collector, changes, reason):
    content = json.loads((full.folder / "attestation.json").read_bytes()) | changes
    (full.folder / "attestation.json").write_text(json.dumps(content))
    (full.folder / "attestation.sig").write_bytes(collector.sign(json.dumps(content).encode()))
    rejected(full.claim(), reason)


def test_a_registration_that_pins_the_items_cannot_precede_them(study, collector):
    rejected(study.register(pinned=True).attest(collector, word=True).claim(), "no registration precedes")


def test_a_custom_encoders_training_date_is_the_manifests(study):
    training = {"until": "2019", "source": "its paper"}
    with edit_json(study.record / "manifest.json") as manifest:
        manifest["x"]["a"]["encoder"] = {"training": training}
    accepted(study.register().claim("before-features", UNKNOWN, training={"x/a": training}))
    for forged in ({}, {"x/a": training | {"until": "2001"}}, {"x/a": training, "x/z": training}):
        rejected(study.claim("before-features", UNKNOWN, training=forged), "training")


def test_a_backdated_summary_is_caught_by_the_token(full, keys):
    fails(full.claim(existed_by="2020-01-01T00:00:00Z"), keys, "existed_by")


def test_another_authority_is_not_trusted_even_if_the_system_trusts_it(full, keys, tmp_path, monkeypatch):
    other = Authority(tmp_path / "other", settings="certs = root.pem")  # The token brings its own root.
    monkeypatch.setenv("SSL_CERT_FILE", str(other.root))
    fails(full.stamp(other, accuracy=0).claim(), keys, "does not verify with --authority")
    for trusted in (keys.authority + other.root.read_bytes(), (other.folder / "signer.pem").read_bytes()):
        assert worths(full.record, Keys(trusted))["registration"] == "proved"


@pytest.mark.parametrize(("year", "valid"), [(2010, True), (2012, False)])
def test_a_token_outlives_its_certificate_if_it_was_made_in_time(full, tmp_path, year, valid):
    """An authority of 2010 alone signs the content of today's token, with the date changed."""

    def openssl(line):
        subprocess.run(["openssl", *line.split()], cwd=tmp_path, check=True, capture_output=True)

    (tmp_path / "index").write_text("")
    settings = "database = index\nrand_serial = yes\nnew_certs_dir = .\ndefault_md = sha256\npolicy = names"
    sections = "[names]\ncommonName = supplied\n[stamps]\nextendedKeyUsage = critical,timeStamping"
    (tmp_path / "ca.cnf").write_text(f"[old]\n{settings}\n{sections}\n")
    openssl("req -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=old -keyout key -out request")
    openssl(
        "ca -batch -config ca.cnf -name old -extensions stamps -selfsign -keyfile key -in request"
        " -startdate 20100101000000Z -enddate 20110101000000Z -out old.pem"
    )
    token = "record/chronology/stamp.tst"
    openssl(f"cms -verify -noverify -inform DER -in {token} -out content")
    today = f"{stamped_at(tmp_path / token):%Y%m%d%H%M%S}".encode()
    content = (tmp_path / "content").read_bytes().replace(today, b"%d0601000000" % year)
    (tmp_path / "content").write_bytes(content)
    openssl(
        "cms -sign -cades -binary -nodetach -econtent_type id-smime-ct-TSTInfo -signer old.pem -inkey key"
        f" -in content -outform DER -out {token}"
    )
    record = full.claim(existed_by=f"{year}-06-01T00:00:03Z")
    keys = Keys((tmp_path / "old.pem").read_bytes())
    if valid:
        assert worths(record, keys)["registration"] == "proved"
    else:
        fails(record, keys, "certificate has expired")


def test_a_token_with_an_edited_time_or_no_form_is_rejected(full, keys):
    token = (full.folder / "stamp.tst").read_bytes()
    time = stamped_at(full.folder / "stamp.tst")
    edited = time + timedelta(hours=1)
    old, new = (f"{moment:%Y%m%d%H%M%S}Z".encode() for moment in (time, edited))
    (full.folder / "stamp.tst").write_bytes(token.replace(old, new))
    fails(full.claim(existed_by=f"{edited + timedelta(seconds=3):%FT%TZ}"), keys, "does not verify")
    (full.folder / "stamp.tst").write_bytes(token[20:])
    fails(full.claim(), keys, "not a readable token")


def test_a_signature_by_another_key_or_for_another_purpose_is_rejected(full, collector, keys, tmp_path):
    fails(full.attest(Collector(tmp_path / "other")).claim(), keys, "not a signature")
    content = (full.folder / "attestation.json").read_bytes()
    for signature in (collector.sign(content, namespace="git"), b""):
        (full.folder / "attestation.sig").write_bytes(signature)
        fails(full.claim(), keys, "not a signature")


def test_a_trusted_collector_cannot_sign_as_another(full, keys, tmp_path):
    other = Collector(tmp_path / "other", "other@example.org")
    both = Keys(signers=keys.signers + other.allowed_signers.read_bytes())
    assert worths(full.attest(other).claim(), both)["capture"] == "attested"
    other.identity = "collector@example.org"
    fails(full.attest(other).claim(), both, "not a signature")


def test_a_fault_in_the_reviewers_keys_is_not_the_records(full, keys, collector, monkeypatch):
    bare = (collector.folder / "key.pub").read_bytes()
    for wrong in (b"", bare, keys.authority[:200] + keys.authority[-60:]):
        fails(full.record, Keys(authority=wrong), "--authority", code=2)
        fails(full.record, Keys(signers=wrong), "--signers", code=2)
    fails(full.record, Keys(signers=keys.signers[:60]), "--signers", code=2)
    options = b'# Mine\r\n\r\n*@example.org namespaces="rosetta-capsule-attestation" ' + bare
    assert worths(full.record, Keys(signers=options))["capture"] == "attested"
    monkeypatch.setenv("PATH", "")
    accepted(full.record)
    fails(full.record, Keys(authority=keys.authority), "openssl: the program is missing", code=2)
    fails(full.record, Keys(signers=keys.signers), "ssh-keygen: the program is missing", code=2)


def test_the_command_line_shows_each_worth_and_a_note_cannot_pass_for_one(full, authority, collector):
    record = full.attest(collector, note="\x1b[2J\n  proved     all" + " proved" * 40).claim()
    options = ["--authority", authority.root, "--signers", collector.allowed_signers]
    output = replay(record, *options).stdout
    assert "Standing: registered before capture (attested)." in output
    assert output.count("\n  proved ") == 1 and "\x1b" not in output
    assert "  attested   x/a: locked before capture." in output
    [reported] = json.loads(replay(record, "--json", *options).stdout)["records"]
    assert reported["chronology"]["grades"]["y/c"] == {"grade": "locked", "worth": "attested"}
    assert replay(record, "--signers", record / "absent").returncode == 2
