"""Time one contender and print the result as JSON. This runs in any environment."""

import json
import pkgutil
import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil
from scipy import sparse

ENOUGH_SECONDS = 10


def load(folder, share=1.0):
    """Read an input, keeping the first `share` of its users or rows."""
    data = {}
    for path in sorted(Path(folder).iterdir()):
        value = sparse.load_npz(path) if path.suffix == ".npz" else np.load(path)
        if share < 1 and path.stem != "item_factors":
            value = value[: round(value.shape[0] * share)].copy()
        data[path.stem] = value
    return data


def with_peak_memory(run):
    """Return ``run()`` and by how many MB it raised resident memory at most."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.001):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    result = run()
    done.set()
    watcher.join()
    return result, (max(*sizes, process.memory_info().rss) - sizes[0]) / 1e6


def main(contender, folder, share, repeats, options):
    run, values = pkgutil.resolve_name(contender)(load(folder, share), **options)
    # Memory is read during the warm-up: later runs reuse what that one freed.
    result, memory = with_peak_memory(run)
    values = {name: float(value) for name, value in values(result).items()}
    del result
    times = []
    while len(times) < repeats and sum(times) < ENOUGH_SECONDS:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    print(json.dumps({"seconds": min(times), "memory_mb": memory, "values": values}))


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
