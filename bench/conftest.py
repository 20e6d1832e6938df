"""Runs each job's contenders under pytest-benchmark, and prints them side by side as ratios."""

from collections import defaultdict
from contextlib import nullcontext

import numpy as np
import pytest
from peers import on_one_cpu
from threadpoolctl import threadpool_limits

SECONDS = defaultdict(dict)  # job -> contender -> (median, 99th percentile or None)


@pytest.fixture
def timed(benchmark):
    """Time a call. `repeats` scales a peer that was given only that fraction of the job."""

    def run(job, contender, call, threads=1, repeats=1):
        benchmark.group = job
        with threadpool_limits(threads), on_one_cpu() if contender == "JAX" else nullcontext():
            call()
            benchmark(call)
        times = np.array(benchmark.stats.stats.data) * repeats
        p99 = np.quantile(times, 0.99) if len(times) >= 100 else None
        SECONDS[job][contender] = np.median(times), p99

    return run


def pytest_terminal_summary(terminalreporter):
    import fastface as ff

    best, lines = ff.info()["kernels"], []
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
        cells = [job, readable(median), readable(p99)]
        cells += [f"{median / own['2 threads']:.2f}×" if "2 threads" in own else ""]
        cells += [" / ".join(readable(own[name]) for name in ("avx2", "baseline") if name in own)]
        cells += [f"{own['reference'] / median:.0f}×" if "reference" in own else "", peers]
        lines.append("| " + " | ".join(cells) + " |")
    terminalreporter.section(f"one thread on {best}; a ratio is the other's time over ours")
    terminalreporter.line(
        "| job | median | 99th percentile | gain from 2 threads | AVX2 / baseline | reference "
        "| peers |\n|---|--:|--:|--:|--:|--:|---|"
    )
    terminalreporter.line("\n".join(lines))


def readable(seconds):
    if seconds is None:
        return ""
    unit, scale = ("µs", 1e6) if seconds < 1e-3 else ("ms", 1e3) if seconds < 1 else ("s", 1)
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"
