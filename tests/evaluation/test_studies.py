"""The two papers' studies on rendered heads, loose and in the layouts of FERET and AR."""

import bz2
import io
import json

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import fastface as ff
from fastface.datasets import ar, feret
from fastface.datasets.manifest import LANDMARK_COLUMNS
from fastface.datasets.synthetic import render_head
from fastface.evaluation.studies import evaluate_study


@pytest.fixture(scope="module")
def feret_folder(tmp_path_factory):
    """Only the frontal images have ground truth, and a landmark file has the others."""
    folder, lines = tmp_path_factory.mktemp("feret"), [",".join(["path", *LANDMARK_COLUMNS])]
    for person in range(10):
        for letter, pose in feret.POSES.items():
            name, tiff = f"{1013 + person:05}b{letter}010_960521", io.BytesIO()
            image, points = render_head(person, pose)
            Image.fromarray(image).save(tiff, "TIFF")
            (folder / f"{name}.tif.bz2").write_bytes(bz2.compress(tiff.getvalue()))
            if pose:
                lines.append(",".join([f"{name}.tif", *map(str, points.ravel())]))
            else:
                keys = ("right_eye", "left_eye", "nose_tip")  # the subject's right comes first
                truth = [f"{k}_coords= {x} {y}" for k, (x, y) in zip(keys, points, strict=False)]
                (folder / f"{name}.gnd").write_text("\n".join(truth))
    (folder / "landmarks.csv").write_text("\n".join(lines))
    return folder


@pytest.fixture(scope="module")
def ar_folder(tmp_path_factory):
    """The first person's images are raw, and the others' BMP."""
    folder, lines = tmp_path_factory.mktemp("ar"), [",".join(["path", *LANDMARK_COLUMNS[:4]])]
    for person in range(8):
        for number, (light, mood, glasses, scarf) in enumerate(ar.SHOTS * (1 + (person < 2)), 1):
            name = f"{'mw'[person // 4]}-{person + 1:03}-{number}"
            image, points = render_head(
                person, 0, light, mood, glasses == "yes", scarf == "yes", shot=number
            )
            if person:
                Image.fromarray(image).save(folder / f"{name}.bmp")
            else:
                planes = np.zeros(ar.RAW_SHAPE, np.uint8)
                planes[:, :160, :160] = image
                planes.tofile(folder / f"{name}.raw")
            lines.append(",".join([name, *map(str, points[:2].ravel())]))
    (folder / "eyes.csv").write_text("\n".join(lines))
    return folder


def test_feret_is_read_as_it_is_distributed(feret_folder):
    faces = ff.load_feret(feret_folder, feret_folder / "landmarks.csv").where(subject="01013")
    assert [face.pose for face in faces] == [0, 60, 40, 25, 15, -15, -25, -40, -60]
    image, points = render_head(0, 0)
    assert_array_equal(faces[0].image, image)
    assert_allclose(faces[0].landmarks, points[:3])


def test_the_feret_study_prints_the_papers_tables(cli, feret_folder, tmp_path):
    options = ["--landmarks", feret_folder / "landmarks.csv", "--figure", tmp_path / "3.png"]
    options += ["--protocol", "feret", "--scores", tmp_path]
    status, out, _ = cli("evaluate", feret_folder, "--json", *options)
    data = json.loads(out)
    assert status == 0
    assert [table["rows"][-1][2] for table in data["paper_tables"][:3]] == [
        "15.97",
        "11.03",
        "-0.97",
    ]
    by_pose = data["results"][2]["eer_by_pose"]
    assert float(data["paper_tables"][1]["rows"][-1][1]) == pytest.approx(
        100 * np.mean(list(by_pose.values())), abs=0.006
    )
    assert Image.open(tmp_path / "3.png").width > 500
    trials = ff.metrics.read_scores(next(tmp_path.glob("1-*.csv")))
    claimed, real = trials.people()  # the impostors are never enrolled
    assert len(set(real[~trials.is_genuine])) == 2
    assert not set(claimed) & set(real[~trials.is_genuine])


def test_ar_is_read_as_it_is_distributed(ar_folder):
    faces = ff.load_ar(ar_folder, ar_folder / "eyes.csv").where(subject="m-001")
    assert (faces[21].labels["light"], faces[21].labels["sunglasses"]) == ("left", "yes")
    assert_array_equal(faces[0].image[:160, :160], render_head(0, shot=1)[0])


def test_the_ar_study_follows_the_papers_recipe(ar_folder):
    study = ff.evaluate_ar(ff.load_ar(ar_folder, ar_folder / "eyes.csv"))
    assert study.splits[0].train.subjects == ["m-001", "m-003", "w-005", "w-007"]
    assert len(study["PCA"].runs[0].trials) == 65 * 64 // 2
    accuracy, codes, rates, _ = study.tables()
    assert min(float(row[1]) for row in accuracy.rows) > 70
    assert len(codes.rows) == 4 + 4 + 2 + 2
    assert rates.header[1:] == ["all", "light", "expression", "sunglasses", "scarf"]
    assert study["coded PCA"].eer < study["PCA"].eer


def test_the_free_parts_study_runs_on_any_faces(heads):
    faces = heads.where(light="front")
    study = evaluate_study("free-parts", faces, splits=1, options={"step": 8})
    alone = ff.evaluate(ff.FreeParts("pose", centred=True, exact=True, step=8), faces, splits=1)
    assert len(study.results) == 9
    assert study["modified RA"].eer == alone.eer
    assert ["modified RA", "FP-GMM*"] in [row[:2] for row in study.tables()[-1].rows]
    for plot in (ff.plot_det, ff.plot_roc, ff.plot_eer_by_pose):
        for figure in (Figure(), Figure(layout="constrained")):
            ax = plot(study, figure.add_subplot())
            figure.draw_without_rendering()
            legend = ax.get_legend().get_window_extent()
            assert ax.bbox.x1 <= legend.x0 < legend.x1 <= figure.bbox.x1


def test_the_fusion_study_runs_every_method_with_and_without_codes(cli, manifest):
    options = ["--study", "fusion", "--where", "pose=0"]
    assert "needs a factor" in cli("evaluate", manifest, *options)[2]
    data = json.loads(cli("evaluate", manifest, *options, "--factor", "Light", "--json")[1])
    rates = {result["name"]: result["eer"] for result in data["results"]}
    assert len(rates) == 10
    assert (
        data["splits"][0]["train"]
        == sorted(data["splits"][0]["train"] + data["splits"][0]["test"])[::2]
    )
    first = data["differences"][0]
    assert (first["method"], first["eer"]) == ("coded PCA", rates["coded PCA"] - rates["PCA"])
