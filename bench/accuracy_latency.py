"""EER against latency for every method here, OpenCV's LBPH and dlib, as a table and a chart.

    python bench/accuracy_latency.py FACES_FOLDER CHART.png

LBPH needs opencv-contrib-python-headless in place of opencv-python-headless. dlib needs dlib-bin,
and its weights in the folder FASTFACE_DLIB_MODELS.
"""

import copy
import os
import sys
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

import fastface as ff
from fastface.evaluation.plots import new_figure
from fastface.evaluation.timing import measure
from fastface.matchers.naming import make_matchers

METHODS = ["supervector", "free-parts", "synthesized", "concatenated", "eigenfaces", "fisherfaces"]
METHODS += ["light-fields", "pca", "ica", "lfa", "pca+ica"]


class Lbph(ff.Matcher):
    """OpenCV's histograms of local binary patterns, on the mouthless crop."""

    def extract(self, face):
        crop = cv2.normalize(ff.FreeParts().crop(face), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
        recognizer = cv2.face.LBPHFaceRecognizer_create()
        recognizer.train([crop], np.zeros(1, np.int32))
        return recognizer.getHistograms()[0].ravel()

    def combine(self, features):
        return np.mean(features, axis=0)

    def compare(self, templates, features):
        distance = cv2.HISTCMP_CHISQR_ALT
        return -np.array([[cv2.compareHist(t, f, distance) for f in features] for t in templates])


def contenders():
    matchers = make_matchers(METHODS)
    if hasattr(cv2, "face"):
        matchers["OpenCV LBPH"] = Lbph()
    if os.environ.get("FASTFACE_DLIB_MODELS"):
        sys.path.append(str(Path(__file__).parents[1] / "examples"))
        from deep_network import DlibResNet

        class Remembering(DlibResNet):
            """Each image is in several splits, and takes the network a long time."""

            def embed(self, face):
                if face not in seen:
                    seen[face] = super().embed(face)
                return seen[face]

        seen = {}
        matchers["dlib ResNet"] = Remembering()
    return matchers


def latency(matcher, face):
    """From a grey array with landmarks to a score, on one thread."""
    template, image, landmarks = matcher.enroll(face), face.image, face.landmarks
    cv2.setNumThreads(1)
    with threadpool_limits(1):

        def score():
            return matcher.score(template, ff.Face(image, landmarks))

        return min(measure(score, 1)[0] for _ in range(3))


def chart(rows, path):
    figure = new_figure(8, 5)
    ax = figure.add_subplot(xscale="log", yscale="log")
    rows, last = sorted(rows, key=lambda row: row[2]), 0
    for name, seconds, eer in rows:
        ax.plot(1e3 * seconds, eer, "o", color="C1" if " " in name else "C0")
        at = 1.3e3 * seconds, eer * (1.15 if "+" in name else 1)
        if seconds < 3e-4:  # the quickest are crowded, so their labels stand apart on the left
            last = max(eer, 1.2 * last)
            at = 0.1, last
        line = {"arrowstyle": "-", "color": "0.75", "relpos": (float(seconds < 3e-4), 0.5)}
        place = {"va": "center", "ha": "right" if seconds < 3e-4 else "left"}
        ax.annotate(name, (1e3 * seconds, eer), at, fontsize=9, arrowprops=line, **place)
    ax.set(xlim=(0.02, 600), ylim=(0.3, 100), title="London protocol; down and left is better")
    ax.set(xlabel="milliseconds from a 450×450 array to a score, one thread", ylabel="EER, %")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:g}")
    ax.grid(alpha=0.3)
    figure.savefig(path)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    london = ff.load_faces(Path(sys.argv[1], "london")).where(pose=[0, -45, 45])
    orl, rows = ff.load_faces(Path(sys.argv[1], "orl")), []
    print("| method | London EER | 95% interval | ORL EER | latency |\n|---|--:|--:|--:|--:|")
    for name, matcher in contenders().items():
        # The half of the people who train are set aside even for a method that learns nothing.
        result = ff.evaluate(matcher, london, protocol="london", adapt=matcher.is_fitted)[0]
        whole = copy.copy(matcher).fit(london)
        seconds = latency(whole, london[0])
        rows.append((name, seconds, 100 * result.eer))
        low, high = (100 * rate for rate in result.interval)
        print(
            f"| {name} | {100 * result.eer:.1f} | {low:.1f} to {high:.1f} "
            f"| {100 * ff.evaluate(whole, orl, protocol='orl').eer:.1f} | {1e3 * seconds:.2f} ms |",
            flush=True,
        )
    chart(rows, sys.argv[2])
