import hashlib
import io
import socket
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import ncompress
import pytest

from search.data.builtin.archive import Archive, read_archive
from search.errors import InputError

CONTENTS = [b"1, 2\n", b"3 4\n"]
MEMBERS = {
    name: hashlib.sha256(data).hexdigest()
    for name, data in zip(["a.Z", "b.txt"], CONTENTS, strict=True)
}


def zip_of(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for name, data in members.items():
            zipped.writestr(name, data)
    return buffer.getvalue()


PACKED = {"notes": b"unused", "b.txt": CONTENTS[1], "a.Z": ncompress.compress(CONTENTS[0])}
GOOD = zip_of(PACKED)
DAMAGED = {
    "cut short": GOOD[:-40],
    "a web page": b"<html>Sign in</html>",
    "a member missing": zip_of({"b.txt": CONTENTS[1]}),
    "a member changed": zip_of(PACKED | {"b.txt": b"3 5\n"}),
    "a member not compressed": zip_of(PACKED | {"a.Z": CONTENTS[0]}),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body, server.requests = GOOD, 0
        server.archive = Archive(f"http://127.0.0.1:{server.server_port}/a+b.zip", MEMBERS)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_an_archive_is_downloaded_once_with_progress_on_standard_error(server, tmp_path, capsys):
    folder = tmp_path / "new" / "folder"
    assert read_archive(server.archive, folder) == CONTENTS
    assert read_archive(server.archive, folder) == CONTENTS
    assert server.requests == 1
    assert [path.name for path in folder.iterdir()] == ["a+b.zip"]
    output = capsys.readouterr()
    assert "Downloading a+b.zip" in output.err
    assert output.out == ""


def test_an_archive_in_place_is_read_without_a_request_or_a_write(server, tmp_path):
    (tmp_path / "a+b.zip").write_bytes(GOOD)
    modified = tmp_path.stat().st_mtime_ns
    assert read_archive(server.archive, tmp_path) == CONTENTS
    assert (server.requests, tmp_path.stat().st_mtime_ns) == (0, modified)


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_download_is_refused_and_leaves_nothing(server, tmp_path, damage):
    server.body = DAMAGED[damage]
    with pytest.raises(InputError, match=r"Cannot download a\+b\.zip"):
        read_archive(server.archive, tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_file_is_named_and_left_alone(server, tmp_path, damage):
    (tmp_path / "a+b.zip").write_bytes(DAMAGED[damage])
    with pytest.raises(InputError, match=r"Cannot read a\+b\.zip"):
        read_archive(server.archive, tmp_path)
    assert (tmp_path / "a+b.zip").read_bytes() == DAMAGED[damage]


def test_without_a_connection_the_message_says_which_file_to_put_where(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/a+b.zip"
        with pytest.raises(InputError) as raised:
            read_archive(Archive(url, MEMBERS), tmp_path)
    assert f"Save {url} as {tmp_path / 'a+b.zip'}" in str(raised.value)
    assert list(tmp_path.iterdir()) == []
