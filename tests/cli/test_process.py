import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.cli.samples import text, write

COMMAND = [sys.executable, "-m", "sklearn_receval"]
HIDING = """
import sys
from importlib.machinery import PathFinder

class Finder(PathFinder):
    @classmethod
    def find_spec(cls, name, *rest):
        return None if name in {!r}.split() else super().find_spec(name, *rest)

sys.meta_path[sys.meta_path.index(PathFinder)] = Finder
from sklearn_receval._cli import main
"""
WITHOUT_EXTRAS = (
    HIDING.format("duckdb pyarrow matplotlib tqdm pandas polars")
    + """
assert main([]) == 0
assert main(["compare", "a.csv"]) == 2
for flags in (["--help"], ["score", "--help"], ["--version"]):
    try:
        main(flags)
    except SystemExit as exit:
        assert exit.code == 0
"""
)


def test_without_extras():
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_EXTRAS], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("\n") == 1
    assert 'pip install "sklearn-receval[cli]"' in done.stderr
    for expected in ("ndcg@10", "--train", "receval 0."):
        assert expected in done.stdout


def test_another_process_without_pandas_prints_the_same(receval, rows):
    write("a.csv", text(rows))
    script = HIDING.format("pandas polars pytz") + "sys.exit(main())"
    flags = ["compare", "a.csv", "--json"]
    done = subprocess.run(
        [sys.executable, "-c", script, *flags, "--report", "r.html"],
        capture_output=True,
        text=True,
    )
    assert done.stdout == receval(*flags), done.stderr
    assert Path("r.html").read_text(encoding="utf-8").count("<img") >= 5


@pytest.mark.skipif(os.name != "posix", reason="needs signals and named pipes")
def test_closed_pipe_and_interrupt(receval, rows):
    os.mkfifo("pipe.csv")
    argv = [*COMMAND, "compare", "pipe.csv"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(argv, **pipes) as process:
        process.stdout.close()
        write("pipe.csv", text(rows))
        assert (process.stderr.read(), process.wait()) == (b"", 141)

    def listen():  # a test run in the background hands down an ignored SIGINT
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with (
        subprocess.Popen(argv, preexec_fn=listen, **pipes) as process,
        open("pipe.csv", "w"),
    ):
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 130)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_interrupt_within_a_query():
    sql = pytest.importorskip("sklearn_receval._cli.sql")
    rows = pytest.importorskip("pyarrow").table({"a": [1]})
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.5, signal.raise_signal, [signal.SIGINT])
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            sql.query("SELECT max(hash(range)) FROM range(10000000000)", rows=rows)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, before)
