import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform
from sklearn.decomposition import PCA
from sklearn.svm import SVC

import fastface as ff
from fastface.matchers.fusion_paper.codes import code_words
from fastface.matchers.fusion_paper.conditions import ConditionEstimator
from fastface.matchers.fusion_paper.svm import FusionSvm, Setting

LIGHTS = ["front", "left", "right"]


@pytest.fixture(scope="module")
def lit():
    return ff.synthetic_faces(10, poses=[0], lights=LIGHTS)


@given(st.integers(2, 8), st.integers(0, 2**31))
def test_code_words_have_the_given_distances(n, seed):
    distances = pdist(np.random.default_rng(seed).normal(size=(n, 9)))
    words = code_words(squareform(distances))
    assert words.shape == (n, n - 1)
    assert_allclose(pdist(words), distances, atol=1e-6)
    assert not np.triu(words).any()  # each word uses one more digit than the last


def test_impossible_distances_get_the_nearest_code():
    # 1, 1 and 4 break the triangle inequality. The least squares lie on a line, at 5/3 apart.
    words = code_words(squareform([1.0, 4, 1]))
    assert_allclose(pdist(words), [5 / 3, 10 / 3, 5 / 3], atol=1e-3)


@pytest.mark.parametrize("n_conditions", [2, 4])
def test_the_folded_estimator_is_scikit_learns_svm(rng, n_conditions):
    labels = rng.integers(n_conditions, size=300)
    rows = (rng.normal(size=(300, 12)) + 2 * labels[:, None]).astype("f4")
    coefficients = PCA().fit_transform(rows)
    coefficients /= np.sqrt(coefficients.var(0, ddof=1).sum())
    wanted = SVC(kernel="linear", C=10).fit(coefficients, labels).predict(coefficients)
    estimator = ConditionEstimator.fit(rows, labels[:, None] + 1, [n_conditions + 1])
    assert_array_equal(estimator.estimate(rows)[:, 0], wanted + 1)


def test_the_svm_is_scikit_learns_and_keeps_its_order_far_away(every_kernel, rng):
    genuine = rng.random(1500) < 0.3
    inputs = rng.normal(size=(1500, 3)) - genuine[:, None] * [2, 1, 0]
    ours = FusionSvm.fit(inputs, genuine, 2, Setting(1.0, 0.3))
    held = inputs.clip(ours.low, ours.high)
    theirs = SVC(gamma=0.3, class_weight="balanced").fit(held * ours.scale, genuine)
    wanted = theirs.decision_function(held * ours.scale)
    assert_allclose(ours.decide(held), wanted, atol=1e-4 * np.ptp(wanted))
    near, far = ours.decide(np.array([[-50.0, -50, 0], [50, 50, 0]]))
    assert far < wanted.min() < wanted.max() < near


def test_conditions_are_estimated_and_their_codes_printed(lit):
    fusion = ff.Fusion([ff.PCAFaces(), ff.LFAFaces()], ["light", "expression"]).fit(lit)
    others = ff.synthetic_faces(3, poses=[0], lights=LIGHTS, first=50)
    assert all(fusion.conditions(face)["light"] == face.labels["light"] for face in others)
    assert len(fusion.code_table().splitlines()) == 2 * (3 + 2)
    words = fusion.code_words()[0]["light"]
    assert np.linalg.norm(words["left"] - words["right"]) > np.linalg.norm(words["left"])


def test_fitted_members_are_left_alone_and_unfitted_ones_copied(lit, strangers):
    fitted, unfitted = ff.FreeParts().fit(strangers), ff.PCAFaces()
    fusion = ff.Fusion([fitted, unfitted]).fit(lit)
    assert fusion.members_[0].model_id == fitted.model_id
    assert not unfitted.is_fitted
    with pytest.raises(ff.NotEnoughDataError, match="not trained"):
        fusion.fit(strangers)


def test_a_missing_label_is_named(lit):
    with pytest.raises(ff.InputError, match="no label 'hat'"):
        ff.Fusion([ff.PCAFaces()], ["hat"]).fit(lit)


def test_the_yale_b_protocol(real_faces):
    pca, ica, light = ff.PCAFaces(), ff.ICAFaces(), ["light"]
    matchers = {
        "pca": pca,
        "coded": ff.Fusion([pca], light),
        "eigenfaces": ff.Eigenfaces(),
        "both": ff.Fusion([ff.Eigenfaces(), pca], light),
        "paper simple": ff.Fusion([pca, ica], held_out=False),
        "paper coded": ff.Fusion([pca, ica], light, held_out=False),
    }
    result = ff.evaluate(matchers, real_faces("yaleb"), protocol="yaleb")
    assert result["coded"].eer <= result["pca"].eer - 0.039
    assert result["paper coded"].eer <= result["paper simple"].eer - 0.039
    assert result["both"].eer <= min(result["eigenfaces"].eer, result["pca"].eer) + 0.005
    fusion, faces = result["coded"].runs[0].matcher, result.splits[0].test
    assert np.mean([fusion.conditions(f)["light"] == f.labels["light"] for f in faces]) >= 0.9
