import io
import os
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from huggingface_hub import constants

from capsule.encoders.cache import cached_path, checked_folder
from capsule.encoders.catalog import resolve
from capsule.encoders.fetch import fetch
from capsule.errors import InputError, PinError, SetupError
from capsule.pins import Pin
from tests.encoders.support import custom, served

DATA = bytes(range(256)) * 40
PIN = Pin.of_bytes(DATA)
PAGE = b"<html>Sign in to use this network</html>"
CUT_OFF = (DATA[:1000], {"Content-Length": len(DATA)})


@pytest.fixture(params=[len(DATA), None], ids=["size pinned", "size unknown"])
def recipe(request, server):
    return served(resolve("glove", Path()), server, DATA, "weights.bin", size=request.param)


def kept(cache):
    return {path.name: path.read_bytes() for path in cache.glob("files/*")}


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def test_a_file_is_downloaded_once(recipe, server, cache):
    fetch([recipe, recipe], Path())
    fetch([recipe], Path())
    assert kept(cache) == {PIN.sha256: DATA}
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("reply", "arrived"),
    [
        (DATA[::-1], DATA[::-1]),
        (DATA[:1000], DATA[:1000]),
        ((PAGE, {"Content-Type": "text/html"}), PAGE),
        (b"", b""),
    ],
    ids=["other bytes", "short", "error page", "empty"],
)
def test_wrong_bytes_are_named_and_not_kept(recipe, server, cache, reply, arrived):
    server.replies["/weights.bin"] = [reply]
    with pytest.raises(PinError) as failure:
        fetch([recipe], Path())
    for part in ("weights.bin", f"expected SHA-256 {PIN.sha256}", f"found    {Pin.of_bytes(arrived)}"):
        assert part in str(failure.value)
    assert kept(cache) == {}


def test_passing_failures_are_retried(recipe, server, cache):
    server.replies["/weights.bin"] = [503, CUT_OFF, DATA]
    fetch([recipe], Path())
    assert kept(cache) == {PIN.sha256: DATA}


def test_a_missing_file_is_not_retried(recipe, server, cache):
    server.replies["/weights.bin"] = [404]
    with pytest.raises(SetupError, match=r"(?s)weights\.bin.*404.*CAPSULE_MIRRORS"):
        fetch([recipe], Path())
    assert len(server.requests) == 1
    assert kept(cache) == {}


def test_every_missing_file_is_named_and_the_rest_are_kept(recipe, server, cache):
    absent = [served(recipe, server, name.encode(), name) for name in ("first.bin", "last.bin")]
    server.replies = {"/weights.bin": [DATA]}
    with pytest.raises(SetupError, match=r"(?s)first\.bin.*last\.bin"):
        fetch([absent[0], recipe, absent[1]], Path())
    assert kept(cache) == {PIN.sha256: DATA}


@pytest.mark.parametrize("name", ["weights.bin", PIN.sha256])
def test_a_mirror_is_taken_only_when_the_hash_agrees(recipe, server, cache, monkeypatch, name):
    server.replies = {f"/stale/{name}": [PAGE], f"/good/{name}": [DATA]}
    monkeypatch.setenv("CAPSULE_MIRRORS", f"{server.url}/stale {server.url}/good/")
    fetch([recipe], Path())
    assert kept(cache) == {PIN.sha256: DATA}


def test_a_connection_that_always_breaks_leaves_nothing(recipe, server, cache):
    server.replies["/weights.bin"] = [CUT_OFF]
    with pytest.raises(SetupError, match=r"Cannot download .*weights\.bin"):
        fetch([recipe], Path())
    assert kept(cache) == {}


def test_a_file_of_another_size_than_its_pin_is_refused(recipe, server, cache):
    with pytest.raises(PinError, match="7 bytes"):
        fetch([served(recipe, server, DATA, size=7)], Path())
    assert kept(cache) == {}


def on_hub(recipe, hub, replies, repository="some/model", **headers):
    path = f"/{repository}/resolve/{'a' * 40}/in%20folder/weights.bin"
    hub.replies[path] = replies
    hub.heads[path] = {"ETag": PIN.sha256, "X-Repo-Commit": "a" * 40, "Content-Length": len(DATA)} | headers
    return served(recipe, hub, DATA, source=f"https://huggingface.co{path}?download=true")


@pytest.mark.parametrize("repository", ["some/model", "model", "datasets/some/vectors"])
def test_a_file_on_the_hub_is_retried_until_its_bytes_agree(recipe, hub, cache, repository):
    fetch([on_hub(recipe, hub, [503, DATA[::-1], DATA], repository)], Path())
    assert kept(cache) == {PIN.sha256: DATA}


def test_the_hubs_word_is_not_taken_for_the_bytes(recipe, hub, cache):
    with pytest.raises(PinError, match=f"expected SHA-256 {PIN.sha256}"):
        fetch([on_hub(recipe, hub, [DATA[::-1]])], Path())
    assert kept(cache) == {}


def test_a_refusal_by_the_hub_is_told_and_not_retried(recipe, hub):
    gated = on_hub(recipe, hub, [403])
    hub.heads.clear()
    with pytest.raises(SetupError, match=r"(?s)weights\.bin.*403"):
        fetch([gated], Path())
    assert len(hub.requests) == 1


def test_the_hubs_offline_switch_is_obeyed_at_once(recipe, hub, monkeypatch, capsys):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(SetupError, match="HF_HUB_OFFLINE"):
        fetch([on_hub(recipe, hub, [DATA])], Path())
    assert hub.requests == [] and "trying again" not in capsys.readouterr().err


def test_a_source_cannot_choose_where_its_file_is_written(recipe, hub, cache):
    path = f"/some/model/resolve/{'a' * 40}/%2E%2E/%2E%2E/escaped"
    hub.replies[path] = hub.replies["/some/model/escaped"] = [
        (DATA, {"ETag": "a", "X-Repo-Commit": "a" * 40})
    ]
    with pytest.raises(SetupError, match="Invalid filename"):
        fetch([served(recipe, hub, DATA, source=f"https://huggingface.co{path}")], Path())
    assert not [*cache.rglob("escaped")]


def test_the_hub_token_goes_to_the_hub_alone(recipe, hub, monkeypatch):
    elsewhere = hub.url.replace("127.0.0.1", "localhost")
    monkeypatch.setenv("CAPSULE_MIRRORS", f"{hub.url}/mirror")
    redirected = on_hub(recipe, hub, [404], Location=f"{elsewhere}/weights.bin")
    fetch([redirected, served(recipe, hub, PAGE, "other.bin")], Path())
    tokens = {path: headers["Authorization"] for path, headers in hub.requests}
    assert {"/weights.bin", "/other.bin", "/mirror/other.bin"} < tokens.keys()
    assert {path: token for path, token in tokens.items() if token} == dict.fromkeys(
        hub.heads, "Bearer made-up"
    )


def test_a_killed_fetch_keeps_its_whole_files_and_no_half(recipe, server, cache):
    first = served(recipe, server, PAGE, "first.bin")
    both = recipe.model_copy(update={"files": first.files + recipe.files})
    server.replies["/weights.bin"] = [(CUT_OFF[0], CUT_OFF[1] | {"Stall": 1}), DATA]
    script = f"""
from pathlib import Path
from capsule.encoders.fetch import fetch
from capsule.encoders.recipe import WordVectorRecipe
fetch([WordVectorRecipe.model_validate_json({both.model_dump_json()!r})], Path())
"""
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        stalled = server.stalled.wait(60)
        process.kill()
    assert stalled and not cached_path(PIN.sha256).exists()
    fetch([both], Path())
    assert cached_path(PIN.sha256).read_bytes() == DATA
    assert [path for path, _ in server.requests] == ["/first.bin", "/weights.bin", "/weights.bin"]


def test_an_old_download_is_removed_only_if_nothing_still_writes_to_it(recipe, cache):
    abandoned, slow = cache / "files/.partial-abandoned", cache / "files/.partial-slow"
    for folder in (abandoned, slow):
        folder.mkdir(parents=True)
        (folder / "download").touch()
    for path in (abandoned / "download", abandoned, slow):
        os.utime(path, (0, 0))
    fetch([recipe], Path())
    assert slow.exists() and not abandoned.exists()


def test_fetches_at_once_do_not_disturb_each_other(recipe, cache):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: fetch([recipe], Path()), range(8)))
    assert kept(cache) == {PIN.sha256: DATA}


@pytest.mark.parametrize("origin", ["web", "hub", "copy"])
def test_a_container_under_another_uid_can_read_what_was_fetched(recipe, hub, tmp_path, origin):
    (tmp_path / "weights.bin").write_bytes(DATA)
    recipe = on_hub(recipe, hub, [DATA]) if origin == "hub" else recipe
    fetch([recipe], Path(), [tmp_path] if origin == "copy" else [])
    assert cached_path(PIN.sha256).stat().st_mode == (tmp_path / "weights.bin").stat().st_mode


def test_a_filled_cache_is_used_with_no_network_and_no_write(recipe, server, cache):
    (cache / "files").mkdir(parents=True)
    (cache / "files" / PIN.sha256).write_bytes(DATA)
    os.utime(cache / "files", (0, 0))
    fetch([recipe], Path())
    with checked_folder(recipe) as folder:
        assert (folder / "weights.bin").read_bytes() == DATA
    assert server.requests == [] and (cache / "files").stat().st_mtime == 0


def test_a_cache_that_cannot_be_written_is_named(recipe, cache):
    cache.touch()
    with pytest.raises(SetupError, match=r"Cannot write to .*CAPSULE_CACHE"):
        fetch([recipe], Path())


@pytest.mark.parametrize(("stored", "given"), [("renamed", "renamed"), ("old/deep/weights.bin", "old")])
def test_a_users_copy_saves_the_download(recipe, server, cache, tmp_path, stored, given):
    (tmp_path / stored).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / stored).write_bytes(DATA)
    fetch([recipe], Path(), [tmp_path / given])
    assert kept(cache) == {PIN.sha256: DATA}
    assert server.requests == []


def test_a_wrong_copy_is_passed_over_aloud(recipe, cache, tmp_path, capsys):
    (tmp_path / "weights.bin").write_bytes(PAGE)
    fetch([recipe], Path(), [tmp_path / "weights.bin"])
    assert "Not using that copy" in capsys.readouterr().err
    assert kept(cache) == {PIN.sha256: DATA}


def test_a_copy_that_is_not_there_is_an_error(recipe, tmp_path):
    with pytest.raises(InputError, match="absent"):
        fetch([recipe], Path(), [tmp_path / "absent"])


@pytest.fixture
def in_archive(server):
    archive = zipped({"vectors.txt": DATA, "other.txt": PAGE})
    server.replies["/all.zip"] = [archive]
    pins = {"source": f"{server.url}/all.zip", "archive_sha256": Pin.of_bytes(archive).sha256}
    return served(resolve("glove", Path()), server, DATA, "vectors.txt", **pins)


def test_only_the_member_of_an_archive_is_kept(in_archive, cache):
    fetch([in_archive], Path())
    assert kept(cache) == {PIN.sha256: DATA}


def test_a_downloaded_archive_is_checked_before_it_is_opened(in_archive, server, cache):
    server.replies["/all.zip"] = [zipped({"vectors.txt": DATA})]
    with pytest.raises(PinError, match=in_archive.files[0].archive_sha256):
        fetch([in_archive], Path())
    assert kept(cache) == {}


@pytest.mark.parametrize(
    ("name", "data"),
    [("all.zip", zipped({"vectors.txt": DATA})), ("vectors.txt", DATA)],
    ids=["zip", "member"],
)
def test_another_archive_or_the_bare_member_will_do_as_a_copy(
    in_archive, server, cache, tmp_path, name, data
):
    (tmp_path / name).write_bytes(data)
    fetch([in_archive], Path(), [tmp_path])
    assert kept(cache) == {PIN.sha256: DATA}
    assert server.requests == []


def test_a_local_file_goes_through_the_cache_and_must_not_change(tmp_path):
    (tmp_path / "vectors.txt").write_bytes(DATA)
    recipe = custom(tmp_path, word_vectors="vectors.txt", format="glove")
    assert str(tmp_path) not in recipe.model_dump_json()
    cached_path(PIN.sha256).unlink()
    fetch([recipe], tmp_path)
    assert cached_path(PIN.sha256).read_bytes() == DATA
    cached_path(PIN.sha256).unlink()
    (tmp_path / "vectors.txt").write_bytes(PAGE)
    with pytest.raises(PinError, match="capsule lock"):
        fetch([recipe], tmp_path)


def test_loading_gets_a_private_copy_of_checked_bytes(recipe):
    with pytest.raises(SetupError, match="Fetch the study's files"), checked_folder(recipe):
        pass
    fetch([recipe], Path())
    with checked_folder(recipe) as folder:
        cached_path(PIN.sha256).write_bytes(DATA[::-1])
        assert {path.name: path.read_bytes() for path in folder.iterdir()} == {"weights.bin": DATA}
    with pytest.raises(PinError, match=Pin.of_bytes(DATA[::-1]).sha256), checked_folder(recipe):
        pass


@pytest.mark.parametrize(
    ("reply", "error"), [((PAGE, {"Content-Type": "text/html"}), PinError), (CUT_OFF, SetupError)]
)
def test_locking_never_pins_an_error_page_or_half_a_file(server, cache, reply, error):
    server.replies["/vectors.txt"] = [reply]
    with pytest.raises(error, match=r"vectors\.txt"):
        custom(Path(), word_vectors=f"{server.url}/vectors.txt", format="glove")
    assert kept(cache) == {}
