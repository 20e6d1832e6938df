import pickle

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastface as ff
from fastface.datasets.synthetic import render_head
from fastface.matchers.hybrid.matcher import PRETRAINED


@pytest.fixture(scope="module")
def model():
    return ff.pretrained()


def scores(model, faces):
    return model.score_matrix(map(model.enroll, faces), faces)


def test_the_file_and_a_template_are_small(model, site):
    assert PRETRAINED.stat().st_size <= 6e6
    assert model.enroll(site[0]).vector.nbytes <= 512
    assert (model.name, model.version) == ("fastface-fairface", 1)


def test_a_score_is_the_cosine_less_both_ratings(model, site):
    rows = np.array(model.extract_all(site[:8]))
    vectors, ratings = rows[:, :-1], rows[:, -1]
    assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-4)
    wanted = vectors @ vectors.T - ratings - ratings[:, None]
    assert_allclose(scores(model, site[:8]), wanted, atol=5e-3)


def test_a_template_of_several_faces_scores_their_mean(model, site):
    together = model.score_matrix([model.enroll(site[:3])], site[3:8])[0]
    apart = model.score_matrix(map(model.enroll, site[:3]), site[3:8])
    assert_allclose(together, apart.mean(0), atol=5e-3)


def test_every_kernel_gives_the_references_vector(model, build):
    image, landmarks = render_head(1, yaw=-25, size=240)
    vectors = []
    for name in (build, "reference"):
        with ff.use_kernels(name):
            faces = [ff.Face(image, landmarks), ff.Face.cropped(image[60:200, 55:185])]
            vectors.append(model.extract_all(faces))
    assert_allclose(*vectors, atol=1e-3)


def test_a_mirror_image_another_exposure_and_another_layout_give_the_same_vector(model):
    image, landmarks = render_head(2, yaw=25)
    wanted = model.extract(ff.Face(image, landmarks))
    mirrored = landmarks[[1, 0, 2, 4, 3]] * (-1, 1) + (image.shape[1] - 1, 0)
    turned = np.column_stack([landmarks[:, 1], image.shape[1] - 1 - landmarks[:, 0]])
    for face in [
        ff.Face(image[:, ::-1], mirrored),
        ff.Face(np.rot90(image), turned),
        ff.Face(image.astype(np.float32) / 2, landmarks),
        ff.Face(np.dstack([image] * 3), landmarks, bgr=True),
    ]:
        assert_allclose(model.extract(face), wanted, atol=5e-3)


def test_a_tuned_model_scores_the_same_templates_and_survives_files_and_pickle(
    model, site, tmp_path
):
    tuned = model.for_site(site)
    tuned.save(tmp_path / "site.npz")
    template = model.enroll(site[0])
    wanted = tuned.score_matrix([template], site[:8])
    assert abs(wanted - model.score_matrix([template], site[:8])).max() > 0.01
    for copy in (ff.load_matcher(tmp_path / "site.npz"), pickle.loads(pickle.dumps(tuned))):
        assert_allclose(copy.score_matrix([template], site[:8]), wanted, atol=1e-6)


def test_what_cannot_be_scored_is_refused(model):
    image, landmarks = render_head(0)
    for face, cause in [
        (ff.Face(0 * image + 90, landmarks), "blank"),
        (ff.Face(image, landmarks[:3]), "5 landmarks"),
        (ff.Face.cropped(image[:6, :6]), "too small"),
    ]:
        with pytest.raises(ff.UnusableFaceError, match=cause):
            model.enroll(face)


def test_it_says_that_it_cannot_be_fitted(model, site):
    with pytest.raises(ff.InputError, match="for_site"):
        model.fit(site)
    with pytest.raises(ff.NotFittedError):
        ff.Hybrid().enroll(site[0])


def test_poor_faces_are_rated_as_more_like_strangers(model, real_faces):
    faces = real_faces("orl").where(shot=1)
    blurred = [ff.Face(cv2.GaussianBlur(face.image, (0, 0), 3), face.landmarks) for face in faces]
    sharp, soft = (np.array(model.extract_all(each))[:, -1].mean() for each in (faces, blurred))
    assert soft > sharp


@pytest.mark.parametrize(("name", "most"), [("orl", 0.01), ("london", 0.025), ("yaleb", 0.08)])
def test_its_errors_on_real_faces_are_as_the_manual_says(model, real_faces, name, most):
    assert ff.evaluate(model, real_faces(name), protocol=name).eer <= most
