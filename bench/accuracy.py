"""The shipped models' errors beside MobileFaceNet's, as tables and a chart.

    python bench/accuracy.py FACES LFW PAIRS FAIRFACE VIDEO CHART.png

MobileFaceNet is the file that FASTFACE_MOBILEFACENET names. Every model gets the same landmarks.
The chart's times are from a tracked frame of VIDEO, as in latency.py.
"""

import os
import sys
import tempfile
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
from latency import jobs, repeated
from scenes import clip_frames, desk_frames, side_by_side
from threadpoolctl import threadpool_limits

import fastface as ff
from fastface.evaluation.plots import new_figure
from fastface.faces.quality import assess_all

SETS = {"orl": "ORL", "london": "London", "yaleb": "Yale B", "cmu": "CMU"}
DEFAULT, LONDON, PEER = "default", "London model", "MobileFaceNet"


def errors(models, root, pairs):
    """Each model's result on each set, but for a set that it learnt from."""
    results = {name: {} for name in models}
    for protocol, title in SETS.items():
        usable = {name: m for name, m in models.items() if (name, title) != (LONDON, "London")}
        for result in ff.evaluate(usable, root / protocol, protocol=protocol):
            results[result.name][title] = result
    for result in ff.evaluate_lfw(models, pairs):
        results[result.name]["LFW"] = result
    return results


def print_errors(results, evenness):
    titles = list(results[DEFAULT])
    print("| EER, % |", " | ".join(titles), "| evenness |\n|---|" + "--:|" * (len(titles) + 1))
    for name, own in results.items():
        cells = [
            "{:.1f} ({:.1f} to {:.1f})".format(*100 * np.r_[own[title].eer, own[title].interval])
            if title in own
            else ""
            for title in titles
        ]
        print(f"| {name} | {' | '.join(cells)} | {evenness[name].ratio:.1f} |")


def print_groups(faces, evenness):
    """Each group's false accepts at one threshold, and the share of it that `assess` refuses."""
    print(evenness, "\n\n| group | faces | refused, % | most often |\n|---|--:|--:|---|")
    failed = {failure.face for failure in evenness.failures}
    for race in sorted(faces.values("race")):
        for gender in sorted(faces.values("gender")):
            qualities = assess_all(faces.where(race=race, gender=gender).without(failed))
            problems = Counter(problem for each in qualities for problem in each.problems)
            usual = ", ".join(
                f"{p} {100 * n / len(qualities):.0f}" for p, n in problems.most_common(3)
            )
            refused = 100 * np.mean([not each for each in qualities])
            print(f"| {race}, {gender} | {len(qualities)} | {refused:.0f} | {usual} |")


def tracked_seconds(video):
    frames, seconds = desk_frames(clip_frames(video), (640, 480)), {}
    for name, matcher in ((DEFAULT, ff.pretrained()), (LONDON, ff.Supervector.pretrained())):
        with (
            tempfile.TemporaryDirectory() as folder,
            ff.Gallery.create(Path(folder, "desk.db"), matcher) as gallery,
            threadpool_limits(1),
        ):
            _, ours, _, peers = next(islice(jobs(frames, gallery), 2, None))
            ten, *parts = side_by_side(repeated(ours), *peers, seconds=3)
        seconds |= {name: ten / 10, PEER: sum(parts)}
    return seconds


def chart(results, seconds, path):
    figure = new_figure(9, 3.6)
    time, error = figure.subplots(1, 2, width_ratios=(1, 2.6))
    titles = [title for title in results[DEFAULT] if title in results[LONDON]]
    for place, (name, own) in enumerate(results.items()):
        time.bar_label(time.bar(place, 1e3 * seconds[name], color=f"C{place}"), fmt="%.1f")
        rates = [100 * own[title].eer for title in titles]
        bars = error.bar(np.arange(len(titles)) + 0.28 * (place - 1), rates, 0.28, label=name)
        error.bar_label(bars, fmt="%.1f", fontsize=9)
    time.set(xticks=[], ylabel="ms, one thread", title="A tracked frame to a decision")
    error.set_xticks(range(len(titles)), titles)
    error.set(ylabel="EER, %", title="Errors on sets that ours did not learn from")
    error.legend(loc="upper left")
    for ax in (time, error):
        ax.margins(y=0.1)
    figure.savefig(path)


def main(root, lfw, pairs, fairface, video, path):
    seconds = tracked_seconds(video)
    models = {DEFAULT: ff.pretrained(), LONDON: ff.Supervector.pretrained()}
    models[PEER] = ff.Network(os.environ["FASTFACE_MOBILEFACENET"])
    results, adults = (
        errors(models, Path(root), ff.load_lfw(lfw, pairs)),
        ff.load_fairface(fairface),
    )
    evenness = {name: ff.evaluate_evenness(model, adults) for name, model in models.items()}
    print_errors(results, evenness)
    print_groups(adults, evenness[DEFAULT])
    chart(results, seconds, path)


if __name__ == "__main__":
    if len(sys.argv) != 7:
        sys.exit(__doc__)
    main(*sys.argv[1:])
