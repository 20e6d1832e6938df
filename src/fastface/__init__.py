"""From a photograph or a camera frame to a calibrated yes or no, on one CPU core."""

import importlib
import logging
from typing import TYPE_CHECKING, Any

from fastface._core import info, use_kernels
from fastface._version import VERSION
from fastface.datasets import load_faces
from fastface.errors import (
    DetectorError,
    FastFaceError,
    FileError,
    FormatError,
    ImageError,
    InputError,
    ManyFacesError,
    MixUpError,
    NoFaceError,
    NotCalibratedError,
    NotEnoughDataError,
    NotFittedError,
    UnknownPersonError,
    UnusableFaceError,
)
from fastface.faces import Face, FaceSet, dct_features
from fastface.matchers import (
    Eigenfaces,
    Embedding,
    Fisherfaces,
    FreeParts,
    Fusion,
    Hybrid,
    ICAFaces,
    LFAFaces,
    LightFields,
    Matcher,
    Network,
    PCAFaces,
    Supervector,
    Template,
    load_matcher,
    pretrained,
)
from fastface.mixture import (
    FullMixture,
    Mixture,
    PoseShift,
    SphericalMixture,
    Statistics,
    TiedMixture,
    likelihood_ratios,
)

if TYPE_CHECKING:
    from fastface import metrics
    from fastface.datasets.ar import load_ar
    from fastface.datasets.feret import load_feret
    from fastface.datasets.photographs import load_fairface, load_lfw
    from fastface.datasets.synthetic import synthetic_faces
    from fastface.evaluation import Evaluation, evaluate
    from fastface.evaluation.ar import evaluate_ar
    from fastface.evaluation.evenness import evaluate_evenness
    from fastface.evaluation.feret import evaluate_feret
    from fastface.evaluation.lfw import evaluate_lfw
    from fastface.evaluation.plots import plot_det, plot_eer_by_pose, plot_histogram, plot_roc
    from fastface.evaluation.studies import evaluate_study
    from fastface.faces.clips import faces_in_video
    from fastface.faces.quality import Quality, assess
    from fastface.faces.tracking import Tracker
    from fastface.gallery import Calibration, Candidate, Decision, Enrolment, Gallery
    from fastface.gallery.watching import Event, watch
    from fastface.metrics import equal_error_rate
    from fastface.mixture.estimator import DiagonalGaussianMixture, GaussianMixture

__version__ = VERSION

__all__ = [
    "Calibration",
    "Candidate",
    "Decision",
    "DetectorError",
    "DiagonalGaussianMixture",
    "Eigenfaces",
    "Embedding",
    "Enrolment",
    "Evaluation",
    "Event",
    "Face",
    "FaceSet",
    "FastFaceError",
    "FileError",
    "Fisherfaces",
    "FormatError",
    "FreeParts",
    "FullMixture",
    "Fusion",
    "Gallery",
    "GaussianMixture",
    "Hybrid",
    "ICAFaces",
    "ImageError",
    "InputError",
    "LFAFaces",
    "LightFields",
    "ManyFacesError",
    "Matcher",
    "MixUpError",
    "Mixture",
    "Network",
    "NoFaceError",
    "NotCalibratedError",
    "NotEnoughDataError",
    "NotFittedError",
    "PCAFaces",
    "PoseShift",
    "Quality",
    "SphericalMixture",
    "Statistics",
    "Supervector",
    "Template",
    "TiedMixture",
    "Tracker",
    "UnknownPersonError",
    "UnusableFaceError",
    "assess",
    "dct_features",
    "equal_error_rate",
    "evaluate",
    "evaluate_ar",
    "evaluate_evenness",
    "evaluate_feret",
    "evaluate_lfw",
    "evaluate_study",
    "faces_in_video",
    "info",
    "likelihood_ratios",
    "load_ar",
    "load_faces",
    "load_fairface",
    "load_feret",
    "load_lfw",
    "load_matcher",
    "metrics",
    "plot_det",
    "plot_eer_by_pose",
    "plot_histogram",
    "plot_roc",
    "pretrained",
    "synthetic_faces",
    "use_kernels",
    "watch",
]

# What scoring does not need is imported on first use.
_LAZY = {
    "Calibration": "gallery",
    "Candidate": "gallery",
    "Decision": "gallery",
    "DiagonalGaussianMixture": "mixture.estimator",
    "Enrolment": "gallery",
    "Evaluation": "evaluation",
    "Event": "gallery.watching",
    "Gallery": "gallery",
    "GaussianMixture": "mixture.estimator",
    "Quality": "faces.quality",
    "Tracker": "faces.tracking",
    "assess": "faces.quality",
    "equal_error_rate": "metrics",
    "evaluate": "evaluation",
    "evaluate_ar": "evaluation.ar",
    "evaluate_evenness": "evaluation.evenness",
    "evaluate_feret": "evaluation.feret",
    "evaluate_lfw": "evaluation.lfw",
    "evaluate_study": "evaluation.studies",
    "faces_in_video": "faces.clips",
    "load_ar": "datasets.ar",
    "load_fairface": "datasets.photographs",
    "load_feret": "datasets.feret",
    "load_lfw": "datasets.photographs",
    "plot_det": "evaluation.plots",
    "plot_eer_by_pose": "evaluation.plots",
    "plot_histogram": "evaluation.plots",
    "plot_roc": "evaluation.plots",
    "synthetic_faces": "datasets.synthetic",
    "watch": "gallery.watching",
}

logging.getLogger(__name__).addHandler(logging.NullHandler())


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # so that type checkers still catch a misspelt name

    def __getattr__(name: str) -> Any:
        if name == "metrics":
            return importlib.import_module("fastface.metrics")
        if name not in _LAZY:
            raise AttributeError(f"module 'fastface' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"fastface.{_LAZY[name]}"), name)
        return globals()[name]
