import csv

import pytest
from numpy.testing import assert_array_equal

import fastface as ff
from fastface import metrics

BOB = """probe_template_id,probe_subject_id,bio_ref_subject_id,bio_ref_template_id,score
p1,001,001,t1,0.5
p1,001,1,t2,-1.25
p2,1,1,t2,nan
"""
BY_KEY = """probe_key,probe_subject_id,bio_ref_subject_id,score
x1,x,x,0.7
x1,x,y,0.1
x2,x,x,0.2
x2,x,y,0.5
y1,y,x,0.3
y1,y,y,0.6
"""


def read(tmp_path, text):
    (tmp_path / "scores").write_text(text, encoding="utf-8")
    return metrics.read_scores(tmp_path / "scores")


@pytest.mark.parametrize(
    "text",
    [
        BOB,
        "Run 7\n\n" + BOB.upper().replace(",", ";").replace(".", ",") + ";;;;\n",
        BOB.replace(",", " , ").replace("nan", "") + BOB.split()[0],
        "# claimed real probe score\n001 001 p1 0.5\n\n1\t001  p1 -1.25\n1 1 p2 NaN\n",
        "\n001 t1 001 p1 0.5\n1 t2 001 p1 -1.25\n1 t2 1 p2 nan\n",
    ],
)
def test_all_formats_read_alike(tmp_path, text):
    trials = read(tmp_path, text)
    assert (list(trials.genuine), list(trials.impostor), trials.n_failed) == ([0.5], [-1.25], 1)


@pytest.mark.parametrize("layout", ["csv", "four-column", "five-column"])
def test_scores_survive_exactly(tmp_path, rng, layout):
    trials = metrics.Trials.from_matrix(rng.normal(size=(30, 40)), ["é", "b"] * 15, "éb" * 20)
    metrics.write_scores(trials, tmp_path / "scores", layout)
    back = metrics.read_scores(tmp_path / "scores")
    assert_array_equal(back.scores, trials.scores)
    assert_array_equal(back.is_genuine, trials.is_genuine)


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    names = ["=1+1", "'=x", 'a,"b"', "'t Hart"]
    trials = metrics.Trials.from_matrix([[1] * 4], ["@me"], names)
    metrics.write_scores(trials, tmp_path / "scores")
    with (tmp_path / "scores").open() as file:
        assert not any(cell.startswith(("=", "@")) for row in csv.reader(file) for cell in row)
    assert metrics.read_scores(tmp_path / "scores").subjects == trials.subjects
    with pytest.raises(ff.InputError, match="use csv"):
        metrics.write_scores(trials, tmp_path / "scores", "four-column")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no scores"),
        ("al al p1 0.5\nal Al p2 0.4", "'al' the same person as 'Al'"),
        (BY_KEY.replace("x2,x,x", "x2,X,x"), "same person"),
        ("a a my photo 0.5\nb a my photo 0.1", "holds a space"),
        ("a a p 0.5\nb t a p 0.1", "line 2: 5 fields"),
        (BOB.replace("0.5", '"2,500"'), "line 2: is 2,500 in thousands"),
        (BOB.replace(",", ";").replace("0.5", "2.500").replace("1.25", "1,25"), "2.500 in thou"),
        ("a b 0.5", "line 1: 3 fields"),
        (BOB.replace("score", "similarity"), "line 1: the header has no score"),
        (BOB.replace("probe_subject_id", "who"), "line 1: the header has no probe_subject_id"),
        (BOB.replace("0.5", "0,5"), "line 2: 6 fields"),
        (BOB.replace("0.5", "high"), "line 2: score is 'high'"),
        (BOB.replace("-1.25", "inf"), "line 3: score is 'inf'"),
        (BOB.replace("p2,1", "p2,"), "line 4: probe_subject_id is empty"),
    ],
)
def test_a_bad_file_names_the_line(tmp_path, text, cause):
    with pytest.raises(ff.FormatError, match=cause):
        read(tmp_path, text)


def test_probes_may_be_named_by_key(tmp_path):
    assert metrics.rank_k_accuracy(read(tmp_path, BY_KEY)) == pytest.approx(2 / 3)


def test_probes_that_cannot_be_told_apart_give_rates_but_no_rank(tmp_path):
    trials = read(tmp_path, BY_KEY.replace("probe_key", "note"))
    assert list(trials.genuine) == [0.7, 0.2, 0.6]
    with pytest.raises(ff.InputError, match="no ids"):
        metrics.rank_k_accuracy(trials)
