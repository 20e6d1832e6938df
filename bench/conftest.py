"""Runs each job's contenders under pytest-benchmark, and prints them side by side as ratios."""

from collections import defaultdict
from contextlib import nullcontext

import numpy as np
import pytest
from peers import on_one_cpu
from samples import Samples
from threadpoolctl import threadpool_limits

import fastface as ff
from fastface.evaluation.plots import new_figure

SECONDS = defaultdict(dict)  # job -> contender -> (median, 99th percentile or None)
KERNEL_JOBS = set()


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    return Samples(tmp_path_factory.mktemp("bench"))


@pytest.fixture
def timed(benchmark, request):
    """Time a call. `repeats` scales a peer that was given only that fraction of the job."""

    def run(job, contender, call, threads=1, repeats=1):
        benchmark.group = job
        if request.module.__name__ == "test_kernels":
            KERNEL_JOBS.add(job)
        with threadpool_limits(threads), on_one_cpu() if contender == "JAX" else nullcontext():
            call()
            benchmark(call)
        times = np.array(benchmark.stats.stats.data) * repeats
        p99 = np.quantile(times, 0.99) if len(times) >= 100 else None
        SECONDS[job][contender] = np.median(times), p99

    return run


def pytest_addoption(parser):
    parser.addoption("--chart", help="draw each kernel job's ratio to its fastest peer, as a PNG")


def pytest_terminal_summary(terminalreporter, config):
    best, lines, ratios = ff.info()["kernels"], [], {}
    narrower = ff.info()["available_kernels"][1:-1]
    for job, times in SECONDS.items():
        if best not in times:
            continue
        median, p99 = times[best]
        own = {
            name: times.pop(name)[0]
            for name in (*ff.info()["available_kernels"], "2 threads")
            if name in times
        }
        peers = ", ".join(f"{name} {time / median:.2f}×" for name, (time, _) in times.items())
        if times and job in KERNEL_JOBS:
            fastest = min(times, key=lambda name: times[name][0])
            ratios[f"{job} ({fastest})"] = times[fastest][0] / median
        cells = [job, readable(median), readable(p99)]
        cells += [f"{median / own['2 threads']:.2f}×" if "2 threads" in own else ""]
        cells += [" / ".join(readable(own.get(name)) for name in narrower)]
        cells += [f"{own['reference'] / median:.0f}×" if "reference" in own else "", peers]
        lines.append("| " + " | ".join(cells) + " |")
    terminalreporter.section(f"one thread on {best}; a ratio is the other's time over ours")
    terminalreporter.line(
        f"| job | median | 99th percentile | gain from 2 threads | {' / '.join(narrower)} "
        "| reference | peers |\n|---|--:|--:|--:|--:|--:|---|"
    )
    terminalreporter.line("\n".join(lines))
    if path := config.getoption("--chart"):
        chart(ratios, path)


def chart(ratios, path):
    figure = new_figure(8, 5.5)
    ax = figure.add_subplot(xscale="log")
    names = sorted(ratios, key=ratios.get)
    bars = ax.barh(names, [ratios[name] - 1 for name in names], left=1)
    behind = {"color": "white", "pad": 0}  # hides the line at 2×
    ax.bar_label(bars, [f"{ratios[name]:.1f}×" for name in names], padding=3, bbox=behind)
    ax.axvline(2, color="grey", linestyle=":", zorder=0)
    ax.set(xlim=(1, 300), xlabel="times as fast as the fastest peer, on one thread")
    ax.set_xticks([1, 2, 10, 100], ["1", "2", "10", "100"])
    figure.savefig(path)


def readable(seconds):
    if seconds is None:
        return ""
    unit, scale = ("µs", 1e6) if seconds < 1e-3 else ("ms", 1e3) if seconds < 1 else ("s", 1)
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"
