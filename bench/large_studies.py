"""Fusion at the paper's 1.4 million pairs, and metrics on ten million scores."""

import resource
import tempfile
import time
from pathlib import Path

import numpy as np

import fastface as ff
from fastface import metrics


def timed(name, call):
    started = time.perf_counter()
    result = call()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{name}: {time.perf_counter() - started:.1f} s; the process has peaked at {peak:.2f} GB")
    return result


if __name__ == "__main__":
    conditions = {"lights": ["front", "left", "right"], "expressions": ["neutral", "smile"]}
    faces = ff.synthetic_faces(70, poses=[0], shots=4, **conditions)
    for held_out in (False, True):
        fusion = ff.Fusion(
            [ff.PCAFaces(), ff.ICAFaces()], ["light", "expression"], held_out=held_out
        )
        timed(f"{len(faces)} faces, held_out={held_out}", lambda fusion=fusion: fusion.fit(faces))

    scores = np.random.default_rng(0).normal(size=(1000, 10_000)) + 3 * np.tile(np.eye(1000), 10)
    trials = metrics.Trials.from_matrix(scores, range(1000), [*range(1000)] * 10)
    timed("EER", lambda: trials.curve().equal_error_rate)
    timed("rank 1", lambda: metrics.rank_k_accuracy(trials))
    timed("interval", lambda: metrics.confidence_interval(trials))
    with tempfile.TemporaryDirectory() as folder:
        timed("write", lambda: metrics.write_scores(trials, Path(folder, "scores.csv")))
        timed("read", lambda: metrics.read_scores(Path(folder, "scores.csv")))
