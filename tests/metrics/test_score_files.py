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
    ],
)
def test_both_formats_read_alike(tmp_path, text):
    trials = read(tmp_path, text)
    assert (list(trials.genuine), list(trials.impostor), trials.n_failed) == ([0.5], [-1.25], 1)


@pytest.mark.parametrize("layout", ["csv", "four-column"])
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
        ("a b 0.5", "line 1: 3 fields"),
        (BOB.replace("0.5", "0,5"), "line 2: 6 fields"),
        (BOB.replace("0.5", "high"), "line 2: score is 'high'"),
        (BOB.replace("-1.25", "inf"), "line 3: score is 'inf'"),
        (BOB.replace("p2,1", "p2,"), "line 4: probe_subject_id is empty"),
    ],
)
def test_a_bad_file_names_the_line(tmp_path, text, cause):
    with pytest.raises(ff.FormatError, match=cause):
        read(tmp_path, text)
