"""`Network`, on a one-layer ONNX file that is written here field by field."""

import json
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import fastface as ff
from fastface.matchers.network.matcher import Network

SIDE = 28
POINTS = np.array([(38.29, 51.7), (73.53, 51.5), (56.03, 71.74), (41.55, 92.37), (70.73, 92.2)])
WEIGHTS = np.random.default_rng(0).normal(size=(3 * SIDE * SIDE, 64)).astype("<f4")


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Protocol Buffers, from (field number, whole number or text or bytes)."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        else:
            value = value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | 2) + varint(len(value)) + value
    return encoded


def onnx(weights=WEIGHTS, shape=(1, 3, SIDE, SIDE), before=()):
    """Flatten, then a matrix product. The nodes `before` go first."""

    def declared(name, sizes):
        dims = [(1, message((1 if isinstance(size, int) else 2, size))) for size in sizes]
        return message((1, name), (2, message((1, message((1, 1), (2, message(*dims)))))))

    tensor = message(*((1, n) for n in weights.shape), (2, 1), (8, "w"), (9, weights.tobytes()))
    graph = message(
        *((1, node) for node in before),
        (1, message((1, "image"), (2, "flat"), (4, "Flatten"))),
        (1, message((1, "flat"), (1, "w"), (2, "vector"), (4, "MatMul"))),
        (5, tensor),
        (11, declared("image", shape)),
        (12, declared("vector", (1, weights.shape[1]))),
    )
    return message((1, 7), (7, graph), (8, message((2, 13))))


@pytest.fixture
def path(tmp_path):
    (tmp_path / "net.onnx").write_bytes(onnx())
    return tmp_path / "net.onnx"


@pytest.mark.parametrize("shape", [(1, 3, SIDE, SIDE), ("batch", SIDE, SIDE, 3)])
@pytest.mark.parametrize("options", [{}, {"mean": 0, "scale": 1, "bgr": True}])
def test_the_network_sees_the_pixels_as_the_options_say(path, rng, shape, options):
    path.write_bytes(onnx(shape=shape))
    chip = rng.integers(256, size=(SIDE, SIDE, 3), dtype="u1")
    seen = chip[:, :, ::-1] * 1.0 if options else (chip - 127.5) / 128
    wanted = (seen.transpose(2, 0, 1) if shape[1] == 3 else seen).ravel() @ WEIGHTS
    got = Network(path, **options).embed(ff.Face.cropped(chip))
    assert_allclose(got, wanted, atol=1e-4 * np.ptp(wanted))


def test_the_alignment_is_opencvs_similarity_fit(path, strangers):
    face = strangers.where(pose=30)[0]
    matrix = cv2.estimateAffinePartial2D(face.landmarks, POINTS, ransacReprojThreshold=99)[0]
    wanted = cv2.warpAffine(face.rgb, matrix, (112, 112), borderMode=cv2.BORDER_REPLICATE)
    assert np.abs(Network(path).framing_.of(face, 112) - wanted).mean() < 0.5


def test_a_tight_crop_is_put_where_the_face_would_be(path, strangers):
    face, network = strangers.where(pose=0)[0], Network(path)
    (left, y), (right, _), _, (_, low), _ = face.landmarks
    x, size = (left + right) / 2, low - y
    rows, columns = np.array([y - 0.56 * size, y + 1.44 * size]), x + np.array([-0.9, 0.9]) * size
    cut = ff.Face.cropped(face.image[slice(*rows.astype(int)), slice(*columns.astype(int))])
    middles = [network.crop(each)[10:25, 7:21].ravel() for each in (face, cut)]
    assert np.corrcoef(*middles)[0, 1] > 0.8


def test_threads_pickles_files_and_forks_give_the_same_scores(path, strangers, tmp_path):
    network = Network(path)
    templates = [network.enroll(strangers[0])]
    wanted = network.score_matrix(templates, strangers)
    network.save(tmp_path / "model.npz")
    copies = [network, pickle.loads(pickle.dumps(network)), ff.load_matcher(tmp_path / "model.npz")]
    path.write_bytes(b"no longer read")
    with ThreadPoolExecutor(6) as pool:
        for got in pool.map(lambda each: each.score_matrix(templates, strangers), copies * 3):
            assert_array_equal(got, wanted)
    if hasattr(os, "fork"):
        if not (child := os.fork()):
            try:
                os._exit(not np.array_equal(network.score_matrix(templates, strangers), wanted))
            finally:
                os._exit(2)
        assert os.waitpid(child, 0)[1] == 0


def test_a_gallery_is_calibrated_moves_with_its_network_and_notices_a_change(path, site, tmp_path):
    with ff.Gallery.create(tmp_path / "g.db", Network(path)) as gallery:
        gallery.enroll_all(site.where(shot=1))
        assert gallery.calibrate(site.where(shot=[2, 3]), 0.1).tuned
    (moved := tmp_path / "moved").mkdir()
    for name in ("g.db", "net.onnx"):
        (tmp_path / name).rename(moved / name)
    with ff.Gallery.open(moved / "g.db") as gallery:
        accepted = [gallery.verify(face.subject, face).accepted for face in site.where(shot=4)]
    assert np.mean(accepted) > 0.5
    (moved / "net.onnx").write_bytes(onnx(-WEIGHTS))
    with pytest.raises(ff.FormatError, match=r"net\.onnx has changed"):
        ff.Gallery.open(moved / "g.db")


def test_tuning_learns_a_sites_light(path, heads):
    frontal = heads.where(pose=0)
    rates = [
        ff.evaluate(Network(path), frontal, enroll_each=True, adapt=adapt).eer
        for adapt in (False, True)
    ]
    assert rates[1] < rates[0] - 0.05


def test_it_is_a_member_of_a_fusion(path, site, tmp_path):
    fusion = ff.Fusion([Network(path), ff.PCAFaces(5)], held_out=False).fit(site[:16])
    fusion.save(tmp_path / "model.npz")
    template, loaded = fusion.enroll(site[20]), ff.load_matcher(tmp_path / "model.npz")
    assert loaded.score(template, site[21]) == fusion.score(template, site[21])


def test_its_options_are_frozen_and_in_its_id_but_its_place_is_not(path, tmp_path):
    (tmp_path / "copy.onnx").write_bytes(path.read_bytes())
    network = Network(path)
    assert Network(tmp_path / "copy.onnx").model_id == network.model_id
    assert Network(path, bgr=True).model_id != network.model_id
    with pytest.raises(ff.InputError, match="cannot change mean"):
        Network(path).mean = 0


def test_the_command_line_takes_the_file_and_its_options(path, cli, site, tmp_path):
    Image.fromarray(site[0].image[45:135, 43:117]).save(image := tmp_path / "a.png")
    out = cli("score", image, image, "--cropped", "--model", f"{path}(mean=0, scale=1)", "--json")[
        1
    ]
    assert json.loads(out)["model_id"] == Network(path, mean=0, scale=1).model_id


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not an ONNX file"),
        (b"<html>Not found</html>", "not an ONNX file"),
        (onnx()[:9000], "damaged"),
        (onnx().replace(b"MatMul", b"MatMud"), "cannot run it"),
        (onnx().replace(b"MatMul", b"MatMu\xff"), "damaged"),
        (onnx(WEIGHTS * np.float32("nan")), "NaN"),
        (onnx(WEIGHTS[:, :2].copy()), "one vector"),
        (onnx(shape=(1, 1, SIDE, 3 * SIDE)), "square colour image"),
        (onnx(shape=(1, 3, 9999, 9999)), "no face's size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named(path, content, cause):
    path.write_bytes(content)
    with pytest.raises(ff.FormatError, match=rf"net\.onnx.*{cause}"):
        Network(path)


def test_a_detector_is_not_taken_for_a_face_network(detector):
    with pytest.raises(ff.FormatError, match="one vector"):
        Network(detector)


@pytest.mark.parametrize("strides", [[(8, 0), (8, 2)], [(8, bytes([2, 0]))], []])
def test_a_stride_of_zero_is_refused_before_opencv_divides_by_it(path, strides):
    sizes = (
        (5, message((1, "kernel_shape"), (8, 2), (8, 2))),
        (5, message((1, "strides"), *strides)),
    )
    path.write_bytes(onnx(before=[message((1, "image"), (2, "small"), (4, "MaxPool"), *sizes)]))
    with pytest.raises(ff.FormatError, match="is damaged, or is not an ONNX file"):
        Network(path)


def test_a_network_that_cannot_run_prints_nothing(path, capfd):
    path.write_bytes(onnx().replace(b"Flatten", b"Flutter"))
    with pytest.raises(ff.FormatError, match="cannot run it"):
        Network(path)
    assert capfd.readouterr() == ("", "")
