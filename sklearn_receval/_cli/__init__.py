"""The ``receval`` command.

Only this module, `options`, `messages` and `names` work without the cli extra.
"""

import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence

from sklearn_receval._cli.messages import UsageError, explain, say, warn
from sklearn_receval._cli.options import make_parser
from sklearn_receval._utils.extras import import_extra


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a user's text
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            return _run(sys.argv[1:] if argv is None else argv)
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except (UsageError, ValueError, OSError, ImportError, MemoryError) as error:
        say(f"receval: error: {explain(error)}")
        return 2


def _run(argv: Sequence[str]) -> int:
    if not argv:
        importlib.import_module("sklearn_receval._demo").main()
        return 0
    args = make_parser().parse_args(argv)
    needed = ["duckdb", "pyarrow", "tqdm"]
    if getattr(args, "report", None):
        needed.append("matplotlib")
    for module in needed:
        import_extra(module, extra="cli")
    with warnings.catch_warnings():
        warnings.showwarning = lambda w, *_: warn(explain(w))
        return importlib.import_module(f"{__name__}.{args.command}").run(args) or 0
