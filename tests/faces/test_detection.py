import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastface as ff
from fastface.faces import detector_model


@pytest.fixture
def portrait(real_faces, detector):
    return real_faces("london").where(pose=0)[0]


def test_landmarks_agree_with_the_manifest_and_nothing_is_printed(portrait, capfd):
    found = ff.Face.detect(portrait.path, subject="anna")
    assert_allclose(found.landmarks, portrait.landmarks, atol=9)
    assert found.subject == "anna"
    assert capfd.readouterr() == ("", "")


def test_every_mugshot_that_fills_its_frame_is_found(real_faces, detector):
    for face in real_faces("orl")[::10]:
        assert_allclose(ff.Face.detect(face.path).landmarks, face.landmarks, atol=12)


@pytest.mark.parametrize("scale", [1, 13])
def test_a_48_megapixel_photograph(portrait, scale):
    photograph = np.full((6000, 8000), 200, "u1")
    enlarged = cv2.resize(portrait.image, None, fx=scale, fy=scale)
    photograph[99 : 99 + len(enlarged), 999 : 999 + len(enlarged)] = enlarged
    found = ff.Face.detect(photograph).landmarks
    assert_allclose((found - (999, 99)) / scale, portrait.landmarks, atol=9)


def test_several_faces_need_a_choice(portrait):
    small = np.pad(cv2.resize(portrait.image, (250, 250)), [(100, 100), (0, 0)], mode="edge")
    pair = np.hstack([small, portrait.image])
    with pytest.raises(ff.ManyFacesError, match="2 faces"):
        ff.Face.detect(pair)
    assert ff.Face.detect(pair, face="largest").landmarks[2, 0] > 250
    assert [face.landmarks[2, 0] > 250 for face in ff.Face.detect_all(pair)] == [True, False]


@pytest.mark.parametrize("shape", [(300, 400), (1, 1), (2, 9000)])
def test_no_face_is_an_error(detector, rng, shape):
    for image in (np.zeros(shape, "u1"), rng.integers(0, 256, shape, dtype="u1")):
        with pytest.raises(ff.NoFaceError):
            ff.Face.detect(image)
        assert ff.Face.detect_all(image) == []


def test_detection_is_safe_in_threads(real_faces, detector):
    paths = [face.path for name in ("orl", "london") for face in real_faces(name)[1:4]] * 4
    with ThreadPoolExecutor(8) as pool:
        found = [face.landmarks for face in pool.map(ff.Face.detect, paths)]
    assert_array_equal(found, [ff.Face.detect(path).landmarks for path in paths])


@pytest.mark.parametrize("content", [None, b"", b"not a network"])
def test_a_bad_detector_file_is_named(tmp_path, monkeypatch, content):
    if content is not None:
        (tmp_path / "mine.onnx").write_bytes(content)
    monkeypatch.setenv("FASTFACE_DETECTOR", str(tmp_path / "mine.onnx"))
    with pytest.raises(ff.DetectorError, match=r"mine\.onnx"):
        ff.Face.detect(np.zeros((50, 50), "u1"))


class TestDownload:
    @pytest.fixture
    def served(self, tmp_path, monkeypatch):
        """The file that a server on the loopback address offers as the model."""
        handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
        with HTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            monkeypatch.delenv("FASTFACE_DETECTOR", raising=False)
            monkeypatch.setenv("NO_PROXY", "127.0.0.1")
            monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / name)
            monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
            monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}/")
            monkeypatch.setattr(detector_model, "ON_HUB", "m")
            monkeypatch.setattr(detector_model, "SHA256", hashlib.sha256(b"model").hexdigest())
            yield tmp_path / "m"
            server.shutdown()

    def test_it_happens_once_and_again_if_the_copy_is_damaged(self, served):
        served.write_bytes(b"model")
        assert detector_model.read_model() == b"model"
        detector_model.model_path().write_bytes(b"mo")
        assert detector_model.read_model() == b"model"
        served.unlink()
        assert detector_model.read_model() == b"model"

    def test_offline_nothing_is_fetched_but_an_earlier_download_serves(self, served, monkeypatch):
        served.write_bytes(b"model")
        monkeypatch.setenv("HF_HUB_OFFLINE", "true")
        with pytest.raises(ff.DetectorError, match="HF_HUB_OFFLINE"):
            detector_model.read_model()
        monkeypatch.setenv("HF_HUB_OFFLINE", "0")
        detector_model.read_model()
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        assert detector_model.read_model() == b"model"

    def test_a_wrong_hash_is_not_kept(self, served):
        served.write_bytes(b"other")
        with pytest.raises(ff.DetectorError, match="SHA-256"):
            detector_model.read_model()
        assert not detector_model.model_path().exists()

    def test_a_failure_says_where_to_put_the_file(self, served):
        with pytest.raises(ff.DetectorError, match="FASTFACE_DETECTOR") as raised:
            detector_model.read_model()
        assert str(detector_model.model_path()) in str(raised.value)
