import json
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastface as ff
from fastface.matchers.interface.base import METHODS


class Rows(ff.Embedding, name="rows"):
    """A matcher from outside the package."""

    def __init__(self, step=4):
        self.step = step

    def train(self, faces):
        self.mean_ = np.mean([self.pixels(face) for face in faces], axis=0)

    def pixels(self, face):
        return ff.PCAFaces().crop(face).ravel()[:: self.step]

    def embed(self, face):
        return self.pixels(face) - self.mean_


@pytest.fixture
def saved(free_parts, tmp_path):
    free_parts.save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def rewrite_header(path, **changes):
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].tobytes()) | changes
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})


def test_a_users_matcher_is_evaluated_fused_saved_and_loaded(heads, strangers, tmp_path):
    assert ff.evaluate(Rows(), heads, splits=1).eer < 0.5
    fusion = ff.Fusion([Rows(step=3), ff.Eigenfaces()], ["light"]).fit(heads)
    fusion.save(tmp_path / "model.npz")
    loaded, template = ff.load_matcher(tmp_path / "model.npz"), fusion.enroll(strangers[0])
    assert loaded.members[0].step == 3
    assert loaded.score(template, strangers[1]) == fusion.score(template, strangers[1])


def test_an_unknown_method_is_named_and_never_imported(heads, tmp_path, monkeypatch):
    monkeypatch.setattr(Rows, "method", "this")  # a module of the standard library
    Rows().fit(heads).save(tmp_path / "model.npz")
    assert "this" not in METHODS
    with pytest.raises(ff.FormatError, match="'this' is not known"):
        ff.load_matcher(tmp_path / "model.npz")
    assert "this" not in sys.modules


def test_a_newer_version_is_refused(saved):
    rewrite_header(saved, version=2)
    with pytest.raises(ff.FormatError, match="newer"):
        ff.load_matcher(saved)


def test_a_pickle_is_never_loaded(saved):
    np.savez(saved, header=np.array([print], dtype=object))
    with pytest.raises(ff.FormatError, match="plain array"):
        ff.load_matcher(saved)


@given(data=st.data())
def test_a_damaged_file_is_refused_or_is_the_same_model(saved, free_parts, strangers, data):
    content = bytearray(saved.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    damaged = saved.with_name("damaged.npz")
    damaged.write_bytes(content[: data.draw(st.sampled_from([None, None, -9, 500]))])
    try:
        loaded = ff.load_matcher(damaged)
    except ff.FormatError:
        return
    template = free_parts.enroll(strangers[0])
    assert loaded.score(template, strangers[1]) == free_parts.score(template, strangers[1])


def test_a_failed_save_leaves_the_old_file(saved, free_parts, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(ff.FileError, match="No space"):
        free_parts.save(saved)
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [before]
