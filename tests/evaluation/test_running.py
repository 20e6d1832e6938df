import re

import numpy as np
import pytest
from matplotlib.figure import Figure

import fastface as ff


@pytest.fixture(scope="module")
def evaluation(heads):
    name = "<b>&Zoë"
    renamed = [
        ff.Face(face.image, face.landmarks, subject=name + face.subject, pose=face.pose)
        for face in heads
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
