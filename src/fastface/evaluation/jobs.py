"""The jobs that `fastface bench` and the benchmarks time, each through the public interface."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from fastface._core import Float32
from fastface.datasets.synthetic import render_head, synthetic_faces
from fastface.faces import Face, FaceSet, dct_features
from fastface.matchers import FreeParts, Matcher, Supervector
from fastface.matchers.fusion_paper.svm import FusionSvm
from fastface.mixture import Mixture


@dataclass(frozen=True)
class Job:
    """A call and its arguments, which a peer can be given too."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __call__(self) -> Any:
        """Do the job once."""
        return self.function(*self.arguments)


@cache
def mixture_and_samples(n: int, dims: int, k: int) -> tuple[Mixture, Float32]:
    """Overlapping components, so that a sample matters to several, and samples drawn from them."""
    rng = np.random.default_rng(0)
    means, variances = rng.normal(0, 3 / dims**0.5, (k, dims)), rng.uniform(0.5, 1.5, (k, dims))
    picks = rng.integers(k, size=n)
    X = rng.standard_normal((n, dims), np.float32)
    X *= np.sqrt(variances, dtype=np.float32)[picks]
    X += means.astype(np.float32)[picks]
    return Mixture(np.full(k, 1 / k), means, variances), X


@cache
def heads() -> FaceSet:
    """Rendered heads in FERET's nine poses."""
    poses = (0, -15, 15, -25, 25, -40, 40, -60, 60)
    return synthetic_faces(6, poses=poses, expressions=["neutral"])


@cache
def fitted(method: str) -> Matcher:
    """The pretrained supervector, or "free-parts" or "concatenated" trained on `heads`."""
    if method == "supervector":
        return Supervector.pretrained()
    return FreeParts("concatenated" if method == "concatenated" else None).fit(heads())


def _dct(height: int, width: int, *settings: int) -> Job:
    image = np.random.default_rng(0).standard_normal((height, width), np.float32)
    return Job(dct_features, (image, *settings))


def _on_mixture(method: str, *shape: int) -> Job:
    return Job(getattr(Mixture, method), mixture_and_samples(*shape))


def _em(start: Mixture | None, X: Float32, k: int, max_iter: int) -> Any:
    from fastface.mixture.estimator import DiagonalGaussianMixture

    gmm = DiagonalGaussianMixture(k, max_iter=max_iter, random_state=0)
    if start:
        gmm.weights_init, gmm.means_init = start.weights, start.means
        gmm.precisions_init, gmm.tol = 1 / start.variances, 0
    with warnings.catch_warnings(action="ignore"):  # that it has not converged
        return gmm.fit(X)


def _em_iteration(n: int, dims: int, k: int) -> Job:
    return Job(_em, (*mixture_and_samples(n, dims, k), k, 1))


def whole_fit(n: int, dims: int, k: int) -> Job:
    """Initialisation, then EM until it converges."""
    return Job(_em, (None, mixture_and_samples(n, dims, k)[1], k, 100))


def _crop() -> Face:
    return Face.cropped(FreeParts().crop(heads()[1]))


def _score_crop() -> Job:
    matcher = fitted("free-parts")
    return Job(Matcher.score, (matcher, matcher.enroll(heads()[0]), _crop()))


def _score_array(method: str) -> Job:
    def score(matcher: Matcher, template: Any, image: Any, landmarks: Any) -> float:
        return matcher.score(template, Face(image, landmarks))

    image, landmarks = render_head(0, 20, size=280)  # a face of London's size, in its frame
    arguments = fitted(method).enroll(heads()[0]), np.pad(image, 85, "edge"), landmarks + 85
    return Job(score, (fitted(method), *arguments))


def _enroll(method: str) -> Job:
    return Job(Matcher.enroll, (fitted(method), heads()[0]))


def score_matrix(method: str, n_templates: int, n_probes: int) -> Job:
    """So many templates against so many probes."""
    matcher, faces = fitted(method), heads()
    templates = [matcher.enroll(face) for face in faces]
    chosen = [templates[i % len(faces)] for i in range(n_templates)]
    probes = [faces[i % len(faces)] for i in range(n_probes)]
    return Job(Matcher.score_matrix, (matcher, chosen, probes))


def _svm(n_support: int, n_pairs: int) -> Job:
    rng, ones = np.random.default_rng(0), np.ones(4)
    support, coefficients = rng.normal(size=(n_support, 4)), rng.choice([-1.0, 1.0], n_support)
    svm = FusionSvm(-9 * ones, 9 * ones, ones, 0 * ones, support, coefficients, 0.3, 0.0)
    return Job(FusionSvm.decide, (svm, rng.normal(size=(n_pairs, 4))))


# Sizes read rows × dimensions × components. Each job's input is made when it is asked for.
JOBS: dict[str, Callable[[], Job]] = {
    "dct_features 115x98": partial(_dct, 115, 98, 16, 4, 35),
    "dct_features 480x640, patch 8": partial(_dct, 480, 640, 8, 3, 21),
    "log_likelihood 525x35x32": partial(_on_mixture, "log_likelihood", 525, 35, 32),
    "log_likelihood 525x35x288": partial(_on_mixture, "log_likelihood", 525, 35, 288),
    "log_likelihood 200000x35x32": partial(_on_mixture, "log_likelihood", 200_000, 35, 32),
    "responsibilities 525x35x32": partial(_on_mixture, "responsibilities", 525, 35, 32),
    "responsibilities 20000x60x128": partial(_on_mixture, "responsibilities", 20_000, 60, 128),
    "statistics 525x35x32": partial(_on_mixture, "statistics", 525, 35, 32),
    "adapt 525x35x32": partial(_on_mixture, "adapt", 525, 35, 32),
    "EM iteration 200000x35x32": partial(_em_iteration, 200_000, 35, 32),
    "fit 2000x4x3": partial(whole_fit, 2000, 4, 3),
    "SVM 3900 vectors, 2000 pairs": partial(_svm, 3900, 2000),
    "free-parts enroll": partial(_enroll, "free-parts"),
    "free-parts score, cropped": _score_crop,
    "free-parts score, 450x450": partial(_score_array, "free-parts"),
    "concatenated score_matrix 20x20": partial(score_matrix, "concatenated", 20, 20),
    "supervector enroll": partial(_enroll, "supervector"),
    "supervector score, 450x450": partial(_score_array, "supervector"),
    "supervector score_matrix 2000x50": partial(score_matrix, "supervector", 2000, 50),
}
