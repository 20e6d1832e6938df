import json
import re
import shlex

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import fastface as ff


@pytest.fixture(scope="module")
def evaluation(heads):
    name = "<b>&Zoë"
    renamed = [
        ff.Face(face.image, face.landmarks, subject=name + face.subject, pose=face.pose)
        for face in heads.where(light="front")
    ]
    blank = ff.Face.cropped(np.zeros((50, 50)), subject=renamed[0].subject, name="<i>blank")
    matchers = {"<script>": ff.FreeParts(), "$x^": ff.Eigenfaces()}
    return ff.evaluate(matchers, [*renamed, blank], splits=2)


def test_the_rate_is_that_of_the_steps_done_by_hand(heads):
    people = np.random.default_rng(4).permutation(heads.subjects)
    matcher = ff.FreeParts().fit(heads.where(subject=people[:6]))
    rules = {"enroll": {"pose": 0, "light": "front"}, "probe": {"pose": [-30, 30]}}
    test = heads.where(subject=people[6:])
    enrolments, probes = test.where(**rules["enroll"]).by_subject(), test.where(**rules["probe"])
    scores = matcher.score_matrix(map(matcher.enroll, enrolments.values()), probes)
    genuine = np.array(list(enrolments))[:, None] == [face.subject for face in probes]
    evaluation = ff.evaluate(ff.FreeParts(), heads, splits=1, seed=4, **rules)
    assert evaluation.eer == ff.equal_error_rate(scores[genuine], scores[~genuine])
    assert list(evaluation[0].eer_by_pose) == [-30, 30]


def test_no_one_is_on_both_sides_and_unusable_faces_are_listed(evaluation):
    for split in evaluation.splits:
        assert not set(split.train.subjects) & set(split.test.subjects)
    assert "1 face could not be used\n  <i>blank: " in str(evaluation)


def test_a_model_is_not_tested_on_its_training_images(free_parts, heads):
    copies = [ff.Face(face.image.copy(), face.landmarks, subject=face.subject) for face in heads]
    with pytest.raises(ff.InputError, match="trained on 144 of the test images"):
        ff.evaluate(free_parts, copies)


def test_a_filter_that_matches_nothing_shows_the_values(heads):
    with pytest.raises(ff.InputError, match="light is front, left"):
        ff.evaluate(ff.FreeParts(), heads, probe={"light": "top"})


def test_the_report_is_one_page_in_which_names_stay_text(evaluation, tmp_path):
    evaluation.write_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "&lt;b&gt;&amp;Zoë" in page
    assert not re.search("<b>|<i>|<script", page)
    assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:"}


def test_the_score_files_give_the_same_rate(evaluation, tmp_path):
    evaluation.write_scores(tmp_path)
    files = sorted(tmp_path.glob("1-*"))
    rates = [ff.metrics.read_scores(path).curve().equal_error_rate for path in files]
    assert np.mean(rates) == pytest.approx(evaluation[0].eer)


@pytest.mark.parametrize("plot", [ff.plot_det, ff.plot_roc, ff.plot_eer_by_pose])
def test_a_plot_draws_each_method_on_the_given_axis(evaluation, plot):
    ax = Figure().add_subplot()
    assert plot(evaluation, ax) is ax
    assert len(ax.get_legend().get_texts()) == 2


class Twin(ff.PCAFaces):
    """The same scores under another name."""


def test_a_difference_is_paired(heads):
    found = ff.evaluate([ff.PCAFaces(), Twin(), ff.FreeParts(step=8)], heads, splits=1)
    same, other = found.differences()
    assert (same.eer, same.interval) == (0, (0, 0))
    assert found[0].interval[0] < found[0].interval[1]
    assert other.interval[0] < other.eer == found[2].eer - found[0].eer < other.interval[1]


def test_a_path_is_read_by_the_protocols_rules(site, tmp_path):
    for number, face in enumerate(site):
        (tmp_path / face.subject).mkdir(exist_ok=True)
        Image.fromarray(face.image[45:135, 43:117]).save(tmp_path / face.subject / f"{number}.png")
    evaluation = ff.evaluate(ff.PCAFaces(), tmp_path, protocol="yaleb")
    assert all(face.is_cropped for face in evaluation.faces)
    with pytest.raises(ff.InputError, match="these faces are loaded"):
        ff.evaluate(ff.PCAFaces(), site, cropped=True)


def test_what_is_written_says_how_it_was_made_and_names_no_folder(
    cli, site, write_faces, free_parts, tmp_path
):
    home = tmp_path / "secret project"
    manifest = write_faces(site[:16], home / "faces")
    (manifest.parent / "1.png").unlink()
    free_parts.save(home / "model.npz")
    options = ["--model", home / "model.npz", "--method", "pca", "--seed", 7, "--splits", 1]
    options += ["--report", home / "report.html", "--scores", home / "scores", "--json"]
    data = json.loads(cli("evaluate", manifest, *options)[1])
    assert (data["version"], data["kernels"]) == (ff.__version__, ff.info()["kernels"])
    assert (data["protocol"], data["seed"], data["rules"]["splits"]) == ("custom", 7, 1)
    assert shlex.split(data["command"]) == ["fastface", "evaluate", *map(str, [manifest, *options])]
    assert data["results"][1]["model_ids"] == [free_parts.model_id]
    page = (home / "report.html").read_text("utf-8")
    for wanted in (free_parts.model_id, "evaluate faces.csv --model model.npz", "<li>1.png: "):
        assert wanted in page
    for path in (home / "report.html", *(home / "scores").iterdir()):
        assert "secret" not in path.name + re.sub('"data:.*?"', "", path.read_text("utf-8"))


def test_a_fixed_protocol_refuses_other_rules(cli, manifest):
    assert "takes no splits" in cli("evaluate", manifest, "--protocol", "ar", "--splits", 2)[2]
    assert "lfw" in cli("evaluate", manifest, "--pairs", manifest)[2]
