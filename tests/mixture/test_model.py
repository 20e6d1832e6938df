import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from scipy.stats import norm

import fastface as ff


@pytest.fixture
def world(rng):
    return ff.Mixture([0.2, 0.3, 0.5], rng.normal(3, 1, (3, 4)), rng.uniform(0.5, 2, (3, 4)))


@pytest.fixture
def X(rng):
    return rng.normal(3, 1.5, (200, 4))


def terms(mixture, X):
    densities = norm.logpdf(X[:, None], mixture.means, np.sqrt(mixture.variances)).sum(2)
    return densities + np.log(mixture.weights)


def test_likelihoods_match_scipy(every_kernel, world, X):
    assert_allclose(world.log_likelihood(X), logsumexp(terms(world, X), 1), rtol=1e-6)
    assert_allclose(world.responsibilities(X), softmax(terms(world, X), 1), atol=1e-5)


@pytest.mark.parametrize(("offset", "distance"), [(1e12, 0), (0, 1e6), (0, 1e25)])
def test_data_far_from_the_origin_or_from_every_component(every_kernel, world, X, offset, distance):
    moved = ff.Mixture(world.weights, world.means + offset, world.variances)
    X = X + offset + distance
    assert_allclose(moved.log_likelihood(X), logsumexp(terms(moved, X), 1), rtol=1e-5)


def test_narrow_components_far_apart_keep_their_accuracy(every_kernel, rng):
    mixture = ff.Mixture([0.5, 0.5], [[0.0], [1e9]], [[1.0], [1.0]])
    X = rng.normal(size=(50, 1)) + [[0], [1e9]] * 25
    assert_allclose(mixture.log_likelihood(X), logsumexp(terms(mixture, X), 1), rtol=1e-6)


def test_a_component_of_no_weight_counts_for_nothing(every_kernel, world, X):
    alone = ff.Mixture([1], world.means[1:2], world.variances[1:2])
    padded = ff.Mixture([0, 1, 0], world.means, world.variances)
    assert_allclose(padded.log_likelihood(X), alone.log_likelihood(X), rtol=1e-6)
    assert_array_equal(padded.responsibilities(X)[:, 0], 0)


@pytest.mark.parametrize("dtype", ["u1", "i8", "f2", ">f4", "g", "O"])
def test_any_real_type_and_memory_order(world, X, dtype):
    X = np.abs(X).round()
    strided = np.asfortranarray(np.repeat(X, 2, 1).astype(dtype))[::-1, ::2]
    assert_allclose(world.log_likelihood(strided)[::-1], world.log_likelihood(X), rtol=1e-6)


def test_no_rows_give_no_results(every_kernel, world):
    assert world.responsibilities(np.empty((0, 4))).shape == (0, 3)
    assert_array_equal(world.statistics(np.empty((0, 4))).counts, 0)


def test_statistics_add_and_weights_act_as_repeats(every_kernel, world, X, rng):
    repeats = rng.integers(0, 4, len(X))
    whole = world.statistics(np.repeat(X, repeats, 0))
    parts = sum(world.statistics(X[i::2], 1e60 * repeats[i::2]) for i in range(2))
    gamma = softmax(terms(world, X), 1) * repeats[:, None]
    assert_allclose(parts.counts / 1e60, whole.counts, rtol=1e-5)
    assert_allclose(parts.variances, whole.variances, rtol=1e-5)
    assert_allclose(whole.means, gamma.T @ X / gamma.sum(0)[:, None], rtol=1e-5)
    with pytest.raises(ff.InputError, match="different mixtures"):
        whole + world.adapt(X).statistics(X)


def test_adaptation_follows_equations_2_to_5_as_printed(every_kernel, world, X):
    child = world
    for _ in range(3):
        gamma = softmax(terms(child, X), 1)
        n = gamma.sum(0)[:, None]
        alpha = n / (10 + n)
        weights = ((1 - alpha) * world.weights[:, None] + alpha * n / n.sum())[:, 0]
        means = (1 - alpha) * world.means + alpha * (gamma.T @ X) / n
        squares = (1 - alpha) * (world.variances + world.means**2) + alpha * (gamma.T @ X**2) / n
        child = ff.Mixture(weights / weights.sum(), means, squares - means**2)
    adapted = world.adapt(X, relevance=10, max_iter=3, early_stop=False)
    for name in ("weights", "means", "variances"):
        assert_allclose(getattr(adapted, name), getattr(child, name), rtol=1e-4)


class TestEarlyStop:
    """Parents at 0 and 4, so a child has strayed once it crosses 2."""

    world = ff.Mixture([0.5, 0.5], [[0.0], [4.0]], [[1.0], [1.0]])

    def test_it_fires_and_restores_the_previous_iteration(self, every_kernel):
        # Of 200 samples at 1.5, the parent at 4 takes 200 / (1 + e ** 2) = 23.84, so with a
        # relevance of 10 its child moves to 4 - 2.5 * 23.84 / 33.84 = 2.239, and has not strayed.
        # The 200 at -3 hold the other child back, so the second iteration takes this one past 2.
        X = np.repeat([[1.5], [-3.0]], 200, axis=0)
        first = self.world.adapt(X, max_iter=1)
        assert first.means[1, 0] == pytest.approx(2.239, abs=1e-3)
        assert self.world.adapt(X, max_iter=2, early_stop=False).means[1, 0] < 2
        stopped = self.world.adapt(X, max_iter=9)
        for name in ("weights", "means", "variances"):
            assert_array_equal(getattr(stopped, name), getattr(first, name))

    def test_it_does_not_fire_in_the_first_iteration(self, every_kernel):
        # Of 1,000 samples at 1.6 it takes 168, and moves at once to 4 - 2.4 * 168 / 178 = 1.735.
        stopped = self.world.adapt(np.full((1000, 1), 1.6), max_iter=9)
        assert stopped.means[1, 0] == pytest.approx(1.735, abs=1e-3)

    def test_it_leaves_alone_children_that_stay_home(self, every_kernel):
        X = np.array([[-1.0], [0.5], [1.5], [3.0], [5.5]] * 9)
        assert_array_equal(self.world.adapt(X).means, self.world.adapt(X, early_stop=False).means)
        assert not np.allclose(self.world.adapt(X).means, self.world.adapt(X, max_iter=1).means)


def test_a_shift_carries_a_client_as_it_carried_the_world():
    frontal, posed = ff.Mixture([1], [[1.0]], [[2.0]]), ff.Mixture([1], [[4.0]], [[1.0]])
    moved = ff.PoseShift.between(frontal, posed).apply(ff.Mixture([1], [[2.0]], [[6.0]]))
    assert (moved.means.item(), moved.variances.item()) == (5, 3)


def test_mixtures_that_do_not_correspond_have_no_shift(world):
    with pytest.raises(ff.InputError, match="correspond"):
        ff.PoseShift.between(world, ff.Mixture.concatenate([world, world]))


def test_a_concatenation_is_the_mean_of_its_parts(world, X):
    other = world.adapt(X + 1)
    wanted = np.logaddexp(world.log_likelihood(X), other.log_likelihood(X)) - np.log(2)
    assert_allclose(ff.Mixture.concatenate([world, other]).log_likelihood(X), wanted, rtol=1e-5)


def test_a_mixture_is_immutable_even_after_pickling(world, X):
    means = world.means.copy()
    copied = ff.Mixture(world.weights, means, world.variances)
    means += 1
    for mixture in (copied, pickle.loads(pickle.dumps(world))):
        assert_array_equal(mixture.log_likelihood(X), world.log_likelihood(X))
        with pytest.raises(AttributeError):
            mixture.means = means
        with pytest.raises(ValueError, match="read-only"):
            mixture.means[0] = 0


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda _: ff.Mixture([0.5], [[0]], [[1]]), "sum to 1"),
        (lambda _: ff.Mixture([1], [[0]], [[0]]), "positive"),
        (lambda _: ff.Mixture([1], [[np.nan]], [[1]]), "means contains NaN"),
        (lambda _: ff.Mixture([1], [[0, 0]], [[1]]), "shapes"),
        (lambda w: w.log_likelihood(np.ones(4)), "2-dimensional"),
        (lambda w: w.log_likelihood(np.ones((2, 5))), "5 columns"),
        (lambda w: w.log_likelihood(np.ones((2, 4), complex)), "real numbers"),
        (lambda w: w.log_likelihood(np.ma.masked_equal(np.eye(4), 1)), "masked"),
        (lambda w: w.log_likelihood([[0, 0, 0, 0], [0, 0, np.inf, 0]]), r"infinity.*\[1, 2\]"),
        (lambda w: w.statistics(np.ones((2, 4)), [1, -1]), "negative"),
        (lambda w: w.statistics(np.ones((2, 4)), [1]), "for 2 samples"),
        (lambda w: w.adapt(np.ones((0, 4))), "at least 1 sample"),
        (lambda w: w.adapt(np.ones((2, 4)), relevance=-1), "relevance"),
        (lambda w: w.adapt(np.ones((2, 4)), max_iter=0), "max_iter"),
    ],
)
def test_bad_input_names_its_cause(world, call, cause):
    with pytest.raises(ff.FastFaceError, match=cause) as raised:
        call(world)
    assert isinstance(raised.value, ValueError)
