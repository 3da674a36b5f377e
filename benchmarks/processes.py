"""Run a contender in a process of its own, in the environment that it needs."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent

# These conflict with our dependencies or need a compiler, so each has a .venv-<name>.
PINS = {
    "rectools": ["rectools==0.19.0", "numpy==1.26.4", "pandas==2.3.3"],
    "replay": ["replay-rec==0.22.0", "polars==1.44.2"],
    "recometrics": ["recometrics==0.1.6.post13", "numpy==2.4.6"],
    "skrecsys": ["skrecsys==0.9.0", "similaripy==0.7.0"],
}
# skrecsys is timed on Python 3.13, whichever runs the rest.
PYTHONS = {"skrecsys": os.environ.get("NEW_PYTHON", "python3.13")}


def python_of(environment):
    """Return an environment's interpreter, setting it up on first use."""
    if environment is None:
        return sys.executable
    folder, pins = ROOT / f".venv-{environment}", PINS[environment]
    python, stamp = folder / "bin" / "python", folder / "pins.txt"
    if not stamp.exists() or stamp.read_text().split() != pins:
        print(f"Setting up {folder.name} ...", flush=True)
        base = PYTHONS.get(environment, sys.executable)
        subprocess.run([base, "-m", "venv", folder], check=True)
        install = [python, "-m", "pip", "install", "--quiet", "psutil", *pins]
        subprocess.run(install, check=True)
        stamp.write_text("\n".join(pins))
    return python


def measure(contender, folder, *, environment=None, share=1.0, repeats=5, **options):
    """Return the seconds, memory_mb and values of ``"module:function"``."""
    request = json.dumps([contender, str(folder), share, repeats, options])
    command = [python_of(environment), "-m", "benchmarks.worker", request]
    child = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if child.returncode:
        raise SystemExit(f"{contender} ended with {child.returncode}:\n{child.stderr}")
    return json.loads(child.stdout.splitlines()[-1])


def disagreements(ours, theirs, tolerance):
    """Describe each of their values that is not within `tolerance` of ours."""
    if not theirs:
        return ["no values to compare"]
    return [
        f"{name} is {value!r}, ours is {ours[name]!r}"
        for name, value in theirs.items()
        if not abs(value - ours[name]) <= tolerance
    ]
