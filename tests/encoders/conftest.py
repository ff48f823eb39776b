import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import constants

from capsule.encoders import download
from capsule.encoders.cache import cache_folder, cached_path
from capsule.encoders.catalog import resolve
from capsule.encoders.fetch import fetch
from capsule.errors import SetupError
from tests.conftest import skip_unless_in_ci
from tests.encoders.support import custom, save_tiny_timm

USERS_CACHE = cache_folder()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Every test starts with an empty cache, so that no feature comes from an earlier run."""
    monkeypatch.setenv("CAPSULE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("CAPSULE_MIRRORS", raising=False)
    return tmp_path / "cache"


@pytest.fixture
def published(monkeypatch):
    """An entry's recipe with its real weights. They are downloaded once, into the user's own cache."""

    def recipe_of(name=None, **entry):
        with monkeypatch.context() as patch:
            patch.setenv("CAPSULE_CACHE", str(USERS_CACHE))
            try:
                recipe = resolve(name, Path()) if name else custom(Path(), **entry)
                fetch([recipe], Path())
            except SetupError as error:
                skip_unless_in_ci(str(error))
            originals = {file.sha256: cached_path(file.sha256).resolve() for file in recipe.files}
        for sha256, original in originals.items():
            if not (link := cached_path(sha256)).exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(original)
        return recipe

    return recipe_of


@pytest.fixture
def server(monkeypatch):
    """`replies[path]` lists the answers in turn, the last for ever: bytes, a status, or (bytes, headers).

    A `Location` among the headers makes it a redirect. With `Stall`, the connection then stays open.
    """
    monkeypatch.setattr(download, "SECONDS_BEFORE_RETRY", (0, 0))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            loopback.requests.append((self.path, self.headers))
            replies = loopback.replies.get(self.path.partition("?")[0], [404])
            reply = replies.pop(0) if len(replies) > 1 and self.command == "GET" else replies[0]
            if self.command == "HEAD" and self.path in loopback.heads:
                reply = b"", loopback.heads[self.path]
            if isinstance(reply, int):
                return self.send_error(reply)
            body, headers = reply if isinstance(reply, tuple) else (reply, {})
            self.send_response(302 if "Location" in headers else 200)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)
                if "Stall" in headers:
                    loopback.stalled.set()
                    self.rfile.read()

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as loopback:
        loopback.replies, loopback.heads, loopback.requests = {}, {}, []
        loopback.stalled = threading.Event()
        loopback.url = f"http://127.0.0.1:{loopback.server_port}"
        threading.Thread(target=loopback.serve_forever, args=(0.01,), daemon=True).start()
        yield loopback
        loopback.shutdown()


@pytest.fixture
def hub(server, monkeypatch):
    """The loopback server as the Hugging Face hub, for a user with a token."""
    monkeypatch.setenv("HF_TOKEN", "made-up")
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    return server


@pytest.fixture(scope="session")
def photos(shared_data):
    return sorted((shared_data / "flickr8k" / "photos").iterdir())


@pytest.fixture(scope="session")
def camera(shared_data):
    return shared_data / "camera-files"


@pytest.fixture
def tiny_folder(tmp_path):
    return save_tiny_timm(tmp_path / "tiny")


@pytest.fixture
def tiny(tiny_folder):
    return custom(tiny_folder.parent, timm="./tiny")
