"""What every method must do, through the one interface."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastface as ff
from fastface.matchers.naming import make_matchers, method_names

BUILT_IN = [
    "free-parts",
    "synthesized",
    "concatenated",
    "eigenfaces",
    "fisherfaces",
    "light-fields",
    "pca",
    "ica",
    "lfa",
    "supervector",
    "coded",
]


@pytest.fixture(scope="module", params=BUILT_IN)
def matcher(request, heads):
    some = heads.where(subject=heads.subjects[:8], expression="neutral")
    if request.param == "coded":
        return ff.Fusion([ff.PCAFaces(), ff.FreeParts()], ["light"], held_out=False).fit(some)
    return make_matchers([request.param])[request.param].fit(some)


@pytest.fixture(scope="module")
def templates(matcher, strangers):
    return [matcher.enroll(face) for face in strangers.where(pose=0, expression="neutral")]


def test_every_method_has_its_name():
    assert set(BUILT_IN) - {"coded"} <= set(method_names())


def test_people_score_higher_as_themselves(matcher, templates, strangers):
    scores = matcher.score_matrix(templates, strangers.where(pose=0, expression="smile"))
    assert scores.diagonal().mean() > scores[~np.eye(len(scores), dtype=bool)].mean()


def test_a_score_is_a_cell_of_the_matrix(matcher, templates, strangers):
    matrix = matcher.score_matrix(templates, strangers)
    singly = [[matcher.score(each, face) for face in strangers[:4]] for each in templates]
    assert_allclose(singly, matrix[:, :4], atol=1e-4 * np.ptp(matrix))
    assert matcher.score_matrix([], strangers).shape == (0, len(strangers))
    assert matcher.score_matrix(templates, []).shape == (len(templates), 0)


def test_every_build_gives_the_references_scores(matcher, strangers, build):
    def scores(name):
        with ff.use_kernels(name):
            return matcher.score_matrix([matcher.enroll(strangers[0])], strangers[1:9])

    wanted = scores("reference")
    assert_allclose(scores(build), wanted, atol=5e-3 * np.ptp(wanted))


def test_a_probes_labels_are_not_read(matcher, templates, strangers):
    face = strangers[2]
    pose = face.pose if getattr(matcher, "synthesis", None) == "pose" else -face.pose
    lying = ff.Face(face.image, face.landmarks, subject="x", pose=pose, labels={"light": "left"})
    assert matcher.score(templates[0], lying) == matcher.score(templates[0], face)


def test_a_template_of_several_faces_has_the_same_length(matcher, templates, strangers):
    assert matcher.enroll(strangers[:3]).vector.shape == templates[0].vector.shape
    with pytest.raises(ff.InputError, match="of one person"):
        matcher.enroll(strangers)


def test_saving_pickling_and_threads_keep_the_scores(matcher, templates, strangers, tmp_path):
    wanted = matcher.score_matrix(templates, strangers)
    matcher.save(tmp_path / "model")
    copies = [ff.load_matcher(tmp_path / "model"), pickle.loads(pickle.dumps(matcher))] * 2
    with ThreadPoolExecutor(4) as pool:
        for got in pool.map(lambda each: each.score_matrix(templates, strangers), copies):
            assert_array_equal(got, wanted)


def test_a_batch_names_each_unusable_face(matcher, templates, strangers):
    black = np.zeros((160, 160), np.uint8)
    bad = [ff.Face(black, strangers[0].landmarks, name="one"), ff.Face.cropped(black, name="two")]
    with pytest.raises(ff.UnusableFaceError, match=r"one: .*blank.*two: .*blank") as raised:
        matcher.score_matrix(templates, [bad[0], strangers[0], bad[1]])
    assert [failure.face for failure in raised.value.failures] == bad


def test_another_models_template_is_refused(free_parts, heads, strangers):
    other = ff.FreeParts(random_state=1).fit(heads)
    with pytest.raises(ff.InputError, match="another model"):
        other.score(free_parts.enroll(strangers[0]), strangers[1])


def test_a_photograph_is_never_taken_for_a_crop(free_parts, strangers):
    template, image = free_parts.enroll(strangers[0]), strangers[0].image
    for call in (free_parts.enroll, lambda image: free_parts.score(template, image)):
        with pytest.raises(TypeError, match=r"Face\.detect"):
            call(image)


def test_a_matcher_with_nothing_to_tune_is_its_own_site_matcher(free_parts, strangers):
    assert free_parts.for_site(strangers) is free_parts


@pytest.mark.parametrize("method", [name for name in BUILT_IN if name != "coded"])
def test_too_little_data_and_no_training_are_clear_errors(method, strangers):
    unfitted = make_matchers([method])[method]
    with pytest.raises(ff.NotEnoughDataError, match=r"at least \d"):
        unfitted.fit([] if method == "free-parts" else strangers[:1])
    with pytest.raises(ff.NotFittedError):
        unfitted.enroll(strangers[0])
