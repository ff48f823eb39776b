import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from capsule import report
from capsule.deposit import archive, invenio, zenodo
from tests.conftest import assert_replays
from tests.deposit.invenio_server import TOKEN, running
from tests.deposit.support import DIGEST, change, graph, members
from tests.replay.forging import edit_json, write_sums

OUT = Path("deposit.zip")
MEMO = Path("deposit.zip.zenodo.json")
NOW = 2_000_000_000


@pytest.fixture
def server(monkeypatch, no_live_service):
    with running() as running_server:
        monkeypatch.setattr(invenio, "ZENODO", invenio.Server(running_server.address, "ZENODO_TOKEN"))
        monkeypatch.setenv("ZENODO_TOKEN", TOKEN)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield running_server


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    slept = []
    monkeypatch.setattr(invenio, "time", SimpleNamespace(sleep=slept.append, time=lambda: NOW + sum(slept)))
    return slept


@pytest.fixture
def send(capsule, record, server):
    def call(*options):
        cited = ("--creator", "Collector, The", "--license", "CC0-1.0")
        result = capsule("deposit", record, "--zenodo", "--out", OUT, *cited, *options)
        written = b"".join(path.read_bytes() for path in Path().iterdir() if path.is_file())
        assert TOKEN not in result.stdout + result.stderr and TOKEN.encode() not in written
        return result

    return call


@pytest.fixture
def quick(monkeypatch):
    """For tests of the conversation, in which the report and the replays only take time."""
    monkeypatch.setattr(report, "page", lambda record: "")
    monkeypatch.setattr(archive, "replay_archive", lambda *_: None)
    monkeypatch.setattr(zenodo, "replay_record", lambda *_: None)


def assert_arrived(server, result):
    assert result.returncode == 0, result.stderr
    assert list(server.drafts) == ["1"] and list(server.files["1"]) == [OUT.name]
    file = server.files["1"][OUT.name]
    assert file["status"] == "completed" and file["content"] == OUT.read_bytes()


def test_a_draft_gets_an_archive_that_cites_its_doi(send, server):
    result = send("--organisation", "Example Lab", "--date", "2027-03-04", "--json")
    assert_arrived(server, result)
    assert server.seen == ["create", "read", "reserve", "list", "start", "upload", "commit"]
    assert json.loads(result.stdout)["draft"] == f"{server.address}/uploads/1"
    files, metadata = members(OUT), server.drafts["1"]["metadata"]
    assert graph(files)["./"]["identifier"] == "https://doi.org/10.5072/zenodo.1"
    assert b"10.5072/zenodo.1" in files["README.md"] and b"10.5072/zenodo.1" in files["data/CITATION.cff"]
    assert [creator["person_or_org"] for creator in metadata["creators"]] == [
        {"type": "personal", "family_name": "Collector", "given_name": "The"},
        {"type": "organizational", "name": "Example Lab"},
    ]
    assert (metadata["rights"], metadata["publication_date"]) == ([{"id": "cc0-1.0"}], "2027-03-04")
    assert DIGEST in metadata["description"]
    assert_replays(OUT)


def test_the_deadline_holds_for_an_upload(send):
    assert "needs more than 0 hours" in send("--hours", 0).stderr


def test_a_record_that_does_not_replay_makes_no_draft(send, server, record):
    with edit_json(record / "results.json") as results:
        results["cells"][0]["best_cost"] /= 2
    write_sums(record)
    assert "does not replay" in send().stderr
    assert server.seen == [] and not MEMO.exists()


@pytest.mark.usefixtures("quick")
class TestTheConversation:
    def test_the_sandbox_has_its_own_server_and_token(self, send, server, monkeypatch):
        with running() as sandbox:
            monkeypatch.setattr(invenio, "SANDBOX", invenio.Server(sandbox.address, "ZENODO_SANDBOX_TOKEN"))
            assert "ZENODO_SANDBOX_TOKEN is not set" in send("--sandbox").stderr
            monkeypatch.setenv("ZENODO_SANDBOX_TOKEN", TOKEN)
            assert_arrived(sandbox, send("--sandbox"))
        assert "other options" in send().stderr and server.seen == []

    def test_a_rehearsal_says_so_and_text_stays_text(self, send, server, record):
        change(record, "manifest.json", stand_in="<i>made-up</i> numbers")
        assert_arrived(server, send())
        metadata = server.drafts["1"]["metadata"]
        assert metadata["title"].startswith("Rehearsal: ") and "&lt;i&gt;made-up" in metadata["description"]

    @pytest.mark.parametrize(
        ("step", "fault"),
        [
            *((step, "unanswered") for step in ("reserve", "start", "upload", "commit")),
            ("upload", "cut"),
            ("upload", "garbled"),
            ("read", (503, {})),
        ],
    )
    def test_a_passing_fault_is_ridden_out(self, send, server, step, fault):
        server.faults[step] = [fault]
        assert_arrived(server, send())
        assert server.faults[step] == []

    @pytest.mark.parametrize(
        ("step", "faults"), [("upload", ["cut"] * 3), ("create", ["unanswered"]), ("create", ["cut"])]
    )
    def test_the_same_command_goes_on_with_the_same_draft(self, send, server, step, faults):
        server.faults[step] = list(faults)
        broken = send()
        assert broken.returncode == 2 and "same command again" in broken.stderr
        assert_arrived(server, send())
        server.seen.clear()
        assert_arrived(server, send())
        assert server.seen == ["read", "list"]

    def test_a_later_day_keeps_the_first_date(self, send, server):
        assert_arrived(server, send("--date", "2020-05-06"))
        OUT.unlink()
        assert_arrived(server, send())
        assert graph(members(OUT))["./"]["datePublished"] == "2020-05-06"

    def test_a_damaged_upload_is_not_left_in_the_draft(self, send, server):
        server.faults["upload"] = ["garbled"] * 3
        result = send()
        assert result.returncode == 2 and "expected md5:" in result.stderr and server.files["1"] == {}

    def test_it_does_not_go_on_with_what_has_changed(self, send, server):
        assert_arrived(server, send())
        sent = OUT.read_bytes()
        assert "other options" in send("--title", "Another").stderr
        OUT.write_text("mine")
        assert "never overwritten" in send().stderr and OUT.read_text() == "mine"
        server.drafts["1"]["is_published"] = True
        assert "published or deleted" in send().stderr
        server.drafts.clear()
        assert "published or deleted" in send().stderr
        MEMO.write_text("{")
        assert "is damaged" in send().stderr
        assert server.drafts == {} and server.files["1"][OUT.name]["content"] == sent

    @pytest.mark.parametrize(
        ("headers", "seconds"), [({"Retry-After": 17}, 17), ({"X-RateLimit-Reset": NOW + 30}, 31), ({}, 60)]
    )
    def test_the_rate_limit_is_waited_out(self, send, server, waits, headers, seconds):
        server.faults["upload"] = [(429, {}, headers)]
        assert_arrived(server, send())
        assert waits == [seconds]

    def test_a_spent_allowance_is_respected_before_any_refusal(self, send, server, waits):
        server.headers = {"X-RateLimit-Remaining": 0, "Retry-After": 5}
        assert_arrived(server, send())
        assert waits == [5] * (len(server.seen) - 1)

    def test_a_wait_of_a_day_is_left_to_the_user(self, send, server, waits):
        server.faults["create"] = [(429, {}, {"Retry-After": 86_400})]
        assert "24.0 hours" in send().stderr and waits == []

    def test_no_link_or_redirect_takes_the_token_elsewhere(self, send, server):
        with running() as other:
            server.links_lead_to = other.address
            server.faults["upload"] = [(307, {}, {"Location": f"{other.address}/api/records"})]
            assert "redirect is not followed" in send().stderr
            assert_arrived(server, send())
            assert other.seen == []

    @pytest.mark.parametrize(("token", "words"), [("wrong-secret", "403"), ("wrong-secret\nX: 1", "not set")])
    def test_a_bad_token_is_never_shown(self, send, monkeypatch, token, words):
        monkeypatch.setenv("ZENODO_TOKEN", token)
        said = send().stderr
        assert words in said and "ZENODO_TOKEN" in said and "wrong-secret" not in said and not MEMO.exists()

    def test_a_netrc_does_not_replace_the_token(self, send, server, monkeypatch, tmp_path):
        (tmp_path / "netrc").write_text("default login collector password example")
        monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
        assert_arrived(server, send())

    def test_an_answer_of_another_form_is_explained(self, send, server):
        server.faults["read"] = [(200, ["something else"])]
        assert "did not answer as InvenioRDM does" in send().stderr

    def test_what_zenodo_needs_is_asked_for_first(self, capsule, send, server, record, monkeypatch):
        assert "needs --license" in capsule("deposit", record, "--zenodo").stderr
        assert "Leave out --doi" in send("--doi", "10.5072/example.1").stderr
        monkeypatch.setattr(zenodo, "LARGEST_UPLOAD", 100)
        assert "Zenodo takes" in send().stderr
        assert server.seen == []
