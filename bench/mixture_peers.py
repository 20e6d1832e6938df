"""A mixture's log-likelihoods as others would compute them, for each covariance type and dtype."""

import numpy as np
import peers
from sklearn.mixture import GaussianMixture


def linear_form(gmm, dtype):
    """A matrix, and a column of constants, from which one product gives most of each density."""
    means, roots = gmm.means_, gmm.precisions_cholesky_
    k, dims = means.shape
    constants = np.log(gmm.weights_) - 0.5 * dims * np.log(2 * np.pi)
    if gmm.covariance_type == "full":  # on [x, 1], all the whitened deviations
        rows = roots.transpose(0, 2, 1) / np.sqrt(2)
        matrix = np.concatenate([rows, -rows @ means[:, :, None]], axis=2).reshape(k * dims, -1)
        constants += np.log(roots.diagonal(0, 1, 2)).sum(1)
    elif gmm.covariance_type == "tied":  # on x, the terms that are linear, then whitened x
        pulls = means @ gmm.precisions_
        matrix = np.vstack([pulls, roots.T / np.sqrt(2)])
        constants += np.log(roots.diagonal()).sum() - 0.5 * (pulls * means).sum(1)
    else:  # on [x, x²] or [x, |x|²]
        precisions = gmm.precisions_.reshape(k, -1)
        matrix = np.hstack([means * precisions, -0.5 * precisions])
        constants += 0.5 * (np.log(precisions) - precisions * means**2).sum(1)
    return matrix.astype(dtype), constants.astype(dtype)[:, None]


def numpy_block(kind, matrix, constants, X):
    """With components as rows, every reduction runs along contiguous samples."""
    k, shared = len(constants), 0
    if kind == "full":
        white = (matrix @ np.column_stack([X, np.ones(len(X), X.dtype)]).T).reshape(k, -1, len(X))
        scores = constants - np.einsum("kdn,kdn->kn", white, white)
    else:
        if kind == "diag":
            X = peers.powers(X)
        elif kind == "spherical":
            X = np.column_stack([X, np.einsum("nd,nd->n", X, X)])
        products = matrix @ X.T
        scores = products[:k]
        scores += constants
        if kind == "tied":
            shared = np.einsum("dn,dn->n", products[k:], products[k:])
    peak = scores.max(0)
    scores -= peak
    np.exp(scores, out=scores)
    return np.log(scores.sum(0)) + peak - shared


def numpy_scores(gmm, X):
    """A few hundred rows or more at a time, which keeps the temporaries in cache."""
    kind, form = gmm.covariance_type, linear_form(gmm, X.dtype)
    rows = max(256, (1 << 17) // max(form[0].shape))
    if len(X) <= rows:
        return lambda: numpy_block(kind, *form, X)
    return lambda: np.concatenate(
        [numpy_block(kind, *form, X[first : first + rows]) for first in range(0, len(X), rows)]
    )


def jax_scores(gmm, X):
    """The data are on the device already, and compiling is not timed."""
    jax = peers.jax()
    jax.config.update("jax_enable_x64", X.dtype == np.float64)
    xp, kind, k = jax.numpy, gmm.covariance_type, len(gmm.means_)

    @jax.jit
    def compiled(matrix, constants, X):
        if kind == "full":
            white = (X @ matrix[:, :-1].T + matrix[:, -1]).reshape(len(X), k, -1)
            return jax.nn.logsumexp(constants.T - (white**2).sum(2), axis=1)
        if kind == "tied":
            shared = ((X @ matrix[k:].T) ** 2).sum(1)
            return jax.nn.logsumexp(X @ matrix[:k].T + constants.T, axis=1) - shared
        squares = X * X if kind == "diag" else (X * X).sum(1, keepdims=True)
        return jax.nn.logsumexp(xp.hstack([X, squares]) @ matrix.T + constants.T, axis=1)

    arguments = [xp.asarray(array) for array in (*linear_form(gmm, X.dtype), X)]
    return lambda: compiled(*arguments).block_until_ready()


def sklearn_scores(gmm, X):
    theirs = GaussianMixture(len(gmm.means_), covariance_type=gmm.covariance_type)
    for name in ("weights_", "means_", "precisions_cholesky_"):
        setattr(theirs, name, getattr(gmm, name).astype(X.dtype, order="C"))
    return lambda: theirs.score_samples(X)
