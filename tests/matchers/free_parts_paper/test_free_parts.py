import numpy as np
import pytest

import fastface as ff
from fastface.matchers.naming import make_matchers


def patches(matcher, face):
    return ff.dct_features(matcher.crop(face))


def ratio(client, world, X):
    return np.mean(client.log_likelihood(X) - world.log_likelihood(X))


@pytest.mark.parametrize("synthesis", [None, "pose", "concatenated"])
def test_a_score_is_the_papers_ratio_of_public_mixtures(heads, strangers, synthesis):
    matcher = ff.FreeParts(synthesis, exact=True).fit(heads)
    enrolled, probe = strangers[0], strangers.where(pose=30)[0]
    client = matcher.world_.adapt(patches(matcher, enrolled), max_iter=1)
    worlds = [matcher.views_[30]] if synthesis == "pose" else list(matcher.views_.values())
    clients = [ff.PoseShift.between(matcher.world_, world).apply(client) for world in worlds]
    wanted = ratio(*map(ff.Mixture.concatenate, (clients, worlds)), patches(matcher, probe))
    template = matcher.enroll(enrolled)
    assert matcher.score(template, probe) == pytest.approx(wanted, abs=1e-4)
    assert template.vector.shape == (32 * 71,)  # the frontal model alone


def test_without_labels_poses_come_from_the_landmarks(heads, strangers):
    def unlabelled(face):
        return ff.Face(face.image, face.landmarks)

    assert {0, -25, 25} <= ff.FreeParts("pose").fit(map(unlabelled, heads)).views_.keys()
    matcher, probe = ff.FreeParts("pose").fit(heads), strangers.where(pose=-30)[0]
    template = matcher.enroll(strangers[0])
    assert matcher.score(template, unlabelled(probe)) == matcher.score(template, probe)


def test_light_fields_cope_with_people_who_lack_a_pose(heads, strangers):
    gaps = heads.without(heads.where(subject=heads.subjects[:3], pose=30))
    rates = [ff.evaluate(ff.LightFields().fit(faces), strangers).eer for faces in (heads, gaps)]
    assert rates[1] < rates[0] + 0.1


@pytest.fixture(scope="module")
def on_london(real_faces):
    def eers(methods, *options):
        matchers = make_matchers(methods, options)
        evaluation = ff.evaluate(matchers, real_faces("london"), protocol="london")
        return np.array([100 * evaluation[name].eer for name in methods])

    return eers


def test_the_london_protocol(on_london):
    methods = ["free-parts", "synthesized", "concatenated"]
    fast, exact = on_london(methods), on_london(methods, "exact=True")
    assert (fast <= [15.5, 14.5, 14.5]).all()
    assert np.abs(fast - exact).max() <= 0.3
    centred = on_london(methods, "centred=True")
    assert (centred[0] - centred[1:]).min() >= 2.7


def test_the_reference_kernels_give_the_same_error_rate(real_faces):
    def eer():
        return ff.evaluate(ff.FreeParts(), real_faces("london"), protocol="london", splits=1).eer

    with ff.use_kernels("reference"):
        wanted = eer()
    assert eer() == pytest.approx(wanted, abs=0.003)
