import numpy as np
import pytest

import fastface as ff


class Tagged(ff.Embedding, name="tagged"):
    """A face's vector is random, from the number that it is labelled with: quick, and findable."""

    def embed(self, face):
        return np.random.default_rng(face.labels["tag"]).normal(size=64)


@pytest.fixture
def tagged(site):
    """A function from a number to a face, for `Tagged`."""
    pixels = site[0].image[40:120:4, 40:120:4]
    return lambda tag, name=None: ff.Face.cropped(pixels, subject=name, labels={"tag": tag})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "staff ?#%.db"


@pytest.fixture
def quick(path):
    with ff.Gallery.create(path, Tagged()) as gallery:
        yield gallery


@pytest.fixture
def gallery(path, site):
    with ff.Gallery.create(path) as gallery:
        gallery.enroll_all(site.where(shot=1))
        yield gallery
