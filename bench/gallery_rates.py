"""A gallery's rates on ORL, for any model: python bench/gallery_rates.py FACES [MODEL]...

In each of 20 splits some people are enrolled from shot 1 and calibrated on shots 2 to 5. Their
shots 6 to 10 are true claims, and everyone else is a stranger. "Enrolled later" are the strangers'
first shots, enrolled after the calibration and claimed by the other strangers.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import fastface as ff
from fastface.datasets.splits import shuffled, split
from fastface.matchers.naming import open_model

SPLITS = 20
SITES = [(20, 0.01), (6, 0.1)]  # people, and the asked rate
COLUMNS = [
    "strangers' claims accepted",
    "the same, enrolled later",
    "strangers named",
    "false rejects",
    "forecast",
    "`identify` misses",
    "forecast",
]


def claims_accepted(gallery, strangers):
    """The share of every stranger's claims to be every other person, as `verify` decides them."""
    names, threshold = gallery.names, gallery.calibration.threshold
    accepted = [
        found.score >= threshold and bool(gallery.verify(found.name, face))
        for face in strangers
        for found in gallery.search(face, len(names))
        if found.name != face.subject
    ]
    return np.mean(accepted)


def one_split(orl, matcher, path, n_people, rate, seed):
    staff, others = split(orl, shuffled(orl.subjects, seed)[:n_people])
    later = staff.where(shot=range(6, 11))
    with ff.Gallery.create(path, matcher) as gallery:
        gallery.enroll_all(staff.where(shot=1), force=True)
        calibration = gallery.calibrate(staff.where(shot=range(2, 6)), rate)
        accepted = claims_accepted(gallery, others)
        named = np.mean([bool(gallery.identify(face)) for face in others])
        rejected = np.mean([not gallery.verify(face.subject, face) for face in later])
        missed = np.mean([gallery.identify(face).name != face.subject for face in later])
        for name in gallery.names:
            gallery.remove(name)
        gallery.enroll_all(others.where(shot=1), force=True)
        accepted_later = claims_accepted(gallery, others.where(shot=range(2, 6)))
    path.unlink()
    forecasts = calibration.false_reject_rate, calibration.identify_miss_rate
    return accepted, accepted_later, named, rejected, forecasts[0], missed, forecasts[1]


if __name__ == "__main__":
    orl = ff.load_faces(Path(sys.argv[1], "orl"), detect=False)
    print(f"| model | people | asked | {' | '.join(COLUMNS)} |\n|---|{'--:|' * (len(COLUMNS) + 2)}")
    with tempfile.TemporaryDirectory() as folder:
        for model in sys.argv[2:] or ["pretrained", "london"]:
            for n_people, rate in SITES:
                arguments = orl, open_model(model), Path(folder, "g.db"), n_people, rate
                rates = np.mean([one_split(*arguments, seed) for seed in range(SPLITS)], 0)
                cells = " | ".join(f"{100 * each:.2f}" for each in rates)
                print(f"| {model} | {n_people} | {100 * rate:g} | {cells} |", flush=True)
