import hashlib
import sys
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest

from sklearn_receval.datasets import _movielens, fetch_movielens

CSV = "userId,movieId,rating,timestamp\r\n7,2,4.5,900000001\r\n1,30,1.0,900000000\r\n"
FILES = {
    "100k": ("u.data", "README", "7\t2\t4.5\t900000001\n1\t30\t1\t900000000\n"),
    "1m": ("ratings.dat", "README", "7::2::4.5::900000001\n1::30::1::900000000\n"),
    "latest-small": ("ratings.csv", "README.txt", CSV),
    "25m": ("ratings.csv", "README.txt", CSV),
}
ROWS = [[7, 2, 900000001], [1, 30, 900000000]]


@pytest.fixture(autouse=True)
def publish(tmp_path, monkeypatch):
    """Stand in for the real host in every test; the function adds an archive."""
    site = tmp_path / "site"
    site.mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    server = HTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    monkeypatch.setattr(_movielens, "_URL", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path / "home"))

    def add(name, text=None):
        ratings, readme, small = FILES[name]
        path = site / f"ml-{name}.zip"
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(f"ml-{name}/{ratings}", text or small)
            archive.writestr(f"ml-{name}/{readme}", "Terms of use")
        sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
        listed = _movielens._ARCHIVES[name]._replace(sha256=sha256)
        monkeypatch.setitem(_movielens._ARCHIVES, name, listed)
        return path

    yield add
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("name", FILES)
def test_download_once_without_pandas(publish, tmp_path, monkeypatch, name):
    served = publish(name)
    monkeypatch.setitem(sys.modules, "pandas", None)
    bunch = fetch_movielens(name)
    assert (bunch.data.tolist(), bunch.target.tolist()) == (ROWS, [4.5, 1])
    assert bunch.feature_names == ["user_id", "item_id", "timestamp"]
    assert bunch.DESCR == "Terms of use"
    assert [path.name for path in (tmp_path / "home").iterdir()] == [served.name]
    served.unlink()
    X, _ = fetch_movielens(name, return_X_y=True)
    assert (X.dtype, X.tolist()) == (np.int64, ROWS)


def test_an_archive_placed_by_hand(publish, tmp_path):
    publish("1m").rename(tmp_path / "ml-1m.zip")
    X, y = fetch_movielens("1m", data_home=tmp_path, return_X_y=True, as_frame=True)
    assert (X["item_id"].tolist(), y.tolist()) == ([2, 30], [4.5, 1])


@pytest.mark.parametrize("cause", ["404", "SHA-256"])
def test_a_failed_download_leaves_nothing(publish, tmp_path, cause):
    if cause == "SHA-256":
        publish("100k").write_bytes(b"cut short")
    with pytest.raises(OSError, match=f"{cause}.*put a copy of ml-100k.zip in .*home"):
        fetch_movielens("100k")
    assert not list((tmp_path / "home").iterdir())


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (b"", "timed out"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nPK", "timed out"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nPK", "SHA-256"),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n9\r\nPK", "Incomplete"),
        (b"garbled\r\n", "BadStatusLine"),
    ],
)
def test_a_stalled_cut_or_garbled_reply(tmp_path, monkeypatch, reply, cause):
    def answer(handler):
        handler.wfile.write(reply)
        if cause == "timed out":
            handler.connection.settimeout(5)
            handler.rfile.read()  # until the client gives up

    monkeypatch.setattr(SimpleHTTPRequestHandler, "do_GET", answer)
    if cause == "timed out":
        monkeypatch.setattr(_movielens, "_TIMEOUT_SECONDS", 0.1)
    with pytest.raises(OSError, match=f"{cause}.*put a copy of ml-100k.zip"):
        fetch_movielens("100k")
    assert not list((tmp_path / "home").iterdir())


def test_a_different_archive_is_refused_and_kept(publish, tmp_path):
    publish("100k")
    (mine := tmp_path / "ml-100k.zip").write_bytes(b"mine")
    with pytest.raises(OSError, match="damaged or another release"):
        fetch_movielens("100k", data_home=tmp_path)
    assert mine.read_bytes() == b"mine"


def test_an_unknown_name():
    with pytest.raises(ValueError, match=r"got 'ml-100k'\. Did you mean '100k'"):
        fetch_movielens("ml-100k")


def test_the_real_ratings(publish, data_path):
    path = data_path("ml-latest-small/ratings.csv")
    publish("latest-small", path.read_bytes())
    X, y = fetch_movielens("latest-small", return_X_y=True)
    expected = pd.read_csv(path)
    assert np.array_equal(y, expected.pop("rating"))
    assert np.array_equal(X, expected)
