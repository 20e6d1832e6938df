"""Every other public operation and each command, beside the library call that it rests on."""

import io
import itertools
import subprocess
import sys
from functools import cached_property, partial

import cv2
import numpy as np
import pytest
from large_galleries import filled
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.metrics import roc_curve

import fastface as ff
from fastface.datasets.synthetic import render_head
from fastface.evaluation.jobs import heads
from fastface.faces.detector_model import model_path
from fastface.matchers.hybrid.matcher import PRETRAINED
from fastface.matchers.naming import make_matchers

OURS = ff.info()["kernels"]


class Data:
    """What the operations work on, made when first asked for."""

    def __init__(self, folder):
        self.folder, self.face, self.counter = folder, heads()[0], itertools.count()

    def photo(self, width, height):
        """A JPEG with a head in it, and a sensor's noise."""
        path = self.folder / f"{width}.jpg"
        if not path.exists():
            side = min(width, height)
            image = np.full((height, width), 90.0, "f4")
            image[:side, :side] = cv2.resize(render_head(0, size=400)[0], (side, side))
            image = image[..., None] + np.random.default_rng(0).normal(0, 3, (height, width, 3))
            Image.fromarray(image.clip(0, 255).astype("u1")).save(path, quality=90)
        return path

    def gallery(self, n_people):
        gallery = ff.Gallery.open(filled(self.folder / f"{n_people}.db", n_people))
        if gallery.calibration is None:
            gallery.set_threshold(-9, identify_threshold=-9)
        return gallery

    @cached_property
    def site(self):
        return ff.synthetic_faces(20, poses=[0], shots=2, first=50)

    @cached_property
    def people(self):
        for number, face in enumerate(self.site):
            (self.folder / "people" / face.subject).mkdir(parents=True, exist_ok=True)
            path = self.folder / "people" / face.subject / f"{number}.png"
            Image.fromarray(face.image[45:135, 43:117]).save(path)
        return self.folder / "people"


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return Data(tmp_path_factory.mktemp("bench"))


def decoding(size, data):
    content = data.photo(*size).read_bytes()
    yield OURS, partial(ff.Face.cropped, content)
    yield "Pillow", lambda: np.asarray(Image.open(io.BytesIO(content)).convert("L"))


def error_rate(n, _):
    scores, genuine = np.random.default_rng(0).normal(size=n), np.arange(n) % 100 == 0
    yield OURS, partial(ff.equal_error_rate, scores[genuine] + 2, scores[~genuine])
    yield "scikit-learn", partial(roc_curve, genuine, scores + 2 * genuine)


def loading(_):
    yield OURS, partial(ff.load_matcher, PRETRAINED)
    yield "numpy.load", lambda: dict(np.load(PRETRAINED))


def training(method, data):
    matcher = make_matchers([method])[method]
    yield OURS, partial(matcher.fit, data.site)
    if method == "pca":
        yield "scikit-learn", lambda: PCA().fit([matcher.crop(f).ravel() for f in data.site])


def peak(_):
    """The processor's limit, as a large product: 2 ** 33 multiply-adds."""
    square = np.ones((2048, 2048), "f4")
    yield OURS, partial(np.dot, square, square)


def changing(data):
    reader, writer = data.gallery(100_000), data.gallery(100_000)

    def enrol():
        writer.enroll(f"new{next(data.counter)}", data.face, force=True)  # the same face again

    yield OURS, lambda: (enrol(), reader.search(data.face))
    yield "enroll alone", enrol


def enrolling(n_people, data):
    gallery = data.gallery(n_people)
    yield OURS, lambda: (gallery.enroll("new", data.face, force=True), gallery.remove("new"))


def removing(data):
    gallery = data.gallery(1000)
    remove = [
        sys.executable,
        "-m",
        "fastface",
        "remove",
        data.folder / "1000.db",
        "old",
    ]
    run = partial(subprocess.run, remove, check=True, capture_output=True)
    yield OURS, lambda: (gallery.enroll("old", data.face, force=True), run())


def command(line, data):
    data.gallery(1000)
    names = {"GALLERY": data.folder / "1000.db", "MODEL": data.folder / "model.npz"}
    names |= {
        "PHOTO": data.photo(4000, 3000),
        "PEOPLE": data.people,
        "COPY": data.folder / "copy.db",
    }
    if "PHOTO" in line and not model_path().exists():
        pytest.skip("the detector's model is not here")
    run = partial(subprocess.run, check=True, capture_output=True)
    yield (
        OURS,
        partial(run, [sys.executable, "-m", "fastface", *(names.get(w, w) for w in line.split())]),
    )


def starting(_):
    yield OURS, partial(subprocess.run, [sys.executable, "-c", "import numpy, cv2"], check=True)


COMMANDS = [
    "info",
    "demo",
    "score PHOTO PHOTO",
    "verify GALLERY p7 PHOTO",
    "identify GALLERY PHOTO",
    "enroll GALLERY anna PHOTO --replace",
    "search GALLERY PHOTO",
    "backup GALLERY COPY --replace",
    "rename GALLERY p7 p7",
    "list GALLERY",
    "train PEOPLE --cropped -o MODEL",
    "evaluate PEOPLE --cropped --model pretrained",
    "calibrate GALLERY PEOPLE --cropped --false-accept-rate 1%",
]
# Each operation, and how many contenders it has.
OPERATIONS = {
    "decode 640x480": (partial(decoding, (640, 480)), 2),
    "decode 4000x3000": (partial(decoding, (4000, 3000)), 2),
    "equal_error_rate 10000": (partial(error_rate, 10_000), 2),
    "equal_error_rate 10000000": (partial(error_rate, 10_000_000), 2),
    "BLAS alone, 8.6e9 multiply-adds": (peak, 1),
    "load_matcher": (loading, 2),
    "pca fit, 80 faces": (partial(training, "pca"), 2),
    "free-parts fit, 80 faces": (partial(training, "free-parts"), 1),
    "supervector fit, 80 faces": (partial(training, "supervector"), 1),
    "another's enroll, then search 100000": (changing, 2),
    "enroll and remove 1000": (partial(enrolling, 1000), 1),
    "enroll and remove 100000": (partial(enrolling, 100_000), 1),
    "importing NumPy and OpenCV": (starting, 1),
    **{f"`fastface {line}`": (partial(command, line), 1) for line in COMMANDS},
    "`fastface remove GALLERY NAME`": (removing, 1),
}


@pytest.mark.parametrize(
    ("name", "place"), [(name, i) for name, (_, n) in OPERATIONS.items() for i in range(n)]
)
def test_operation(timed, data, name, place):
    cv2.setNumThreads(1)
    contender, call = next(itertools.islice(OPERATIONS[name][0](data), place, None))
    timed(name, contender, call, threads=2 if contender == "2 threads" else 1)
