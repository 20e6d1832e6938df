import numpy as np
import pytest

import fastface as ff


class Smeared(ff.Embedding, name="smeared"):
    """Faces with a tag of 100,000 or more all have something in common."""

    def embed(self, face):
        tag, shot = face.labels["tag"], face.labels["shot"]
        own = np.random.default_rng(tag).normal(size=64)
        own += 0.3 * np.random.default_rng([tag, shot]).normal(size=64)
        return own + 0.75 * (tag >= 100_000)


@pytest.fixture
def smeared(path, volunteers):
    with ff.Gallery.create(path, Smeared()) as gallery:
        gallery.calibrate(volunteers, 0.01)
        yield gallery


@pytest.mark.parametrize(("n_clean", "flawed_share"), [(0, 1), (100, 20 / 44)])
def test_a_flaw_that_the_newest_share_lets_few_in(smeared, tagged, n_clean, flawed_share):
    """The rate holds over the whole cohort, of which the flawed templates are a share."""
    names = {f"p{tag}": tag for tag in range(100_000, 100_020)}
    smeared.enroll_all((tagged(tag, f"c{tag}") for tag in range(n_clean)), force=True)
    smeared.enroll_all((tagged(tag, name) for name, tag in names.items()), force=True)
    strangers = [tagged(tag) for tag in range(200_000, 200_040)]
    decisions = [smeared.verify(name, face) for name in names for face in strangers]
    assert np.mean([each.score >= smeared.calibration.threshold for each in decisions]) > 0.15
    assert np.mean([bool(each) for each in decisions]) * flawed_share <= 0.015
    assert all(bool(each) == (each.score >= each.threshold) for each in decisions)
    assert any("clean the lens" in each.advice for each in decisions)
    assert np.mean([bool(smeared.identify(face)) for face in strangers]) <= 0.025
    assert all(smeared.verify(name, tagged(tag, shot=1)) for name, tag in names.items())


def test_one_twin_locks_no_one_out(smeared, tagged):
    smeared.enroll_all((tagged(tag, f"p{tag}") for tag in range(10)), force=True)
    smeared.enroll("twin", tagged(0, shot=1), force=True)
    smeared.enroll("p0", tagged(0, shot=2), add=True, force=True)
    decision = smeared.verify("p0", tagged(0, shot=3))
    assert (decision.accepted, decision.threshold) == (True, smeared.calibration.threshold)
