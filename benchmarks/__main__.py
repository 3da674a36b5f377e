"""Time sklearn-receval against other tools, and check that their values agree.

A ratio is the other's time over ours. Memory is the peak above the inputs. Only a
disagreement or an error fails the run; a missed target does not.
"""

import argparse
import json
import os
import platform
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from pathlib import Path

import torch
from threadpoolctl import threadpool_info

from benchmarks import gpu
from benchmarks.inputs import cached
from benchmarks.jobs import JOBS
from benchmarks.processes import PINS, disagreements, measure

PACKAGES = "sklearn-receval numpy scipy scikit-learn torch implicit pandas polars"


def describe_machine():
    cpu = torch.cpu.get_capabilities().get("cpu_name", platform.machine())
    kernels = {
        f"{blas['internal_api']} {blas['version']} ({blas.get('architecture')} kernel)"
        for blas in threadpool_info()
        if blas["user_api"] == "blas"
    }
    names = [*PACKAGES.split(), "pytrec_eval-terrier"]
    return {
        "cpu": f"{cpu}, {os.cpu_count()} cores",
        "blas": ", ".join(sorted(kernels)),
        "python": platform.python_version(),
        "packages": ", ".join(f"{name} {version(name)}" for name in names),
        "own environments": "; ".join(", ".join(pins) for pins in PINS.values()),
    }


def run_job(name, *, quick, fastest_peers):
    job = JOBS[name]
    folder = cached(job.inputs, quick)

    def timed(function, **options):
        function = f"benchmarks.contenders.{function}"
        return measure(function, folder, **{"repeats": 1 if quick else 5} | options)

    ours, others = timed(job.ours), []
    for other in job.others:
        if (quick and other.environment) or (fastest_peers and other.slow):
            continue
        share = max(other.share, 0.1) if quick else other.share
        theirs = timed(other.function, environment=other.environment, share=share)
        same_users = ours if share == 1 else timed(job.ours, share=share, repeats=1)
        scaled = f"time scaled from {share:.0%} of the users" if share < 1 else ""
        theirs |= {
            "name": other.name,
            "seconds": theirs["seconds"] / share,
            "rival": other.rival,
            "note": "; ".join(filter(None, [other.note, scaled])),
            "disagreements": disagreements(
                same_users["values"], theirs["values"], other.tolerance
            ),
        }
        others.append(theirs)
    return {
        "job": name,
        "title": job.title,
        "target": job.target,
        "against_ourselves": job.against_ourselves,
        "ours": ours,
        "others": others,
    }


def show(result, *, judge):
    def line(name, timing):
        return f"  {name:24}{timing['seconds']:9.4f} s{timing['memory_mb']:7.0f} MB"

    ours, target = result["ours"], result["target"]
    rivals = [other["seconds"] for other in result["others"] if other["rival"]]
    print(f"\n{result['job']}: {result['title'] if judge else 'small inputs'}")
    print(line("sklearn-receval", ours))
    for other in result["others"]:
        ratio, verdict = other["seconds"] / ours["seconds"], ""
        if judge and target and other["seconds"] == min(rivals):
            verdict = f"target {target:.2g}x {'met' if ratio >= target else 'MISSED'}"
        print(f"{line(other['name'], other)}{ratio:8.2f}x  {verdict:21}{other['note']}")
        for problem in other["disagreements"]:
            print(f"    DISAGREES: {problem}")
    print(end="", flush=True)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    names = [*JOBS, "gpu"]
    add(
        "--quick", action="store_true", help="small inputs, installed peers, no targets"
    )
    add("--only", nargs="+", choices=names, metavar="JOB", help=", ".join(names))
    add("--fastest-peers", action="store_true", help="skip the slow peers")
    add("--json", type=Path, metavar="FILE", help="save the results for chart.py")
    args = parser.parse_args()
    chosen = args.only or names
    on_cpu = [name for name in JOBS if name in chosen]

    machine, results = describe_machine(), []
    for key, value in machine.items():
        print(f"{key}: {value}")
    for name in on_cpu:
        cached(JOBS[name].inputs, args.quick)

    def record(result):
        show(result, judge=not args.quick)
        results.append(result)
        if args.json:
            report = {"machine": machine, "quick": args.quick, "results": results}
            args.json.write_text(json.dumps(report, indent=1))

    run = partial(run_job, quick=args.quick, fastest_peers=args.fastest_peers)
    # Jobs may share the cores only when their times do not count.
    with ThreadPoolExecutor(min(4, os.cpu_count())) as pool:
        for result in (pool.map if args.quick else map)(run, on_cpu):
            record(result)
    if "gpu" in chosen:
        if torch.cuda.is_available():
            record(gpu.run_job(quick=args.quick))
        else:
            print("\ngpu: skipped, as torch finds no GPU")

    if any(other["disagreements"] for r in results for other in r["others"]):
        raise SystemExit("\nSome values disagree; see above.")
    print("\nAll values agree.")


if __name__ == "__main__":
    main()
