"""The condition-code paper's study on AR (section 3)."""

from __future__ import annotations

import dataclasses
from statistics import fmean

from fastface.datasets.ar import FACTORS
from fastface.datasets.splits import split
from fastface.errors import NotEnoughDataError
from fastface.evaluation.plots import plot_roc
from fastface.evaluation.protocols import Protocol, Split
from fastface.evaluation.results import Evaluation, Run
from fastface.evaluation.running import run_splits
from fastface.evaluation.tables import Table, percent
from fastface.faces import FaceSet
from fastface.matchers import Fusion, ICAFaces, LFAFaces, Matcher, PCAFaces
from fastface.matchers.interface.batches import Progress, usable

# The shots in which only one factor varies, reconstructed from the paper's description.
SUBSETS = {
    "light": (1, 5, 6, 7),
    "expression": (1, 2, 3, 4),
    "sunglasses": (1, 8),
    "scarf": (1, 11),
}


def evaluate_ar(faces: FaceSet, *, progress: Progress | None = None) -> Evaluation:
    """The paper's recipe: people with odd numbers train everything, and the others are tested.

    Every unordered pair of test images is a trial, with estimated conditions.
    """
    train, test = split(faces, [name for name in faces.by_subject() if int(name[2:]) % 2])
    if min(len(train.subjects), len(test.subjects)) < 2:
        raise NotEnoughDataError("the AR study needs at least 2 odd and 2 even people")
    features = {"PCA": PCAFaces(), "ICA": ICAFaces(), "LFA": LFAFaces()}
    good = usable(PCAFaces().crop, train, [], progress)
    matchers: dict[str, Matcher] = {name: each.fit(good) for name, each in features.items()}
    for names in ("PCA", "ICA", "LFA", "PCA+ICA", "PCA+LFA"):
        members = [features[name] for name in names.split("+")]
        if len(members) > 1:
            matchers[f"simple {names}"] = Fusion(members, held_out=False)
        matchers[f"coded {names}"] = Fusion(members, FACTORS, held_out=False)
    plan = Protocol(enroll_each=True, unordered=True)
    evaluation = run_splits(matchers, [Split(train, test)], plan, progress)

    runs = {name: result.runs[0] for name, result in evaluation.results.items()}
    coded = {name: runs[f"coded {name}"].matcher for name in features}
    fusions = {name: each for name, each in coded.items() if isinstance(each, Fusion)}
    tables = (
        _estimator_accuracy(fusions["PCA"], evaluation.splits[0].test),
        _code_table(fusions),
        Table.of_rates(
            "EER in %, on all pairs and on each factor's subset (reconstructed)",
            "method",
            {name: _rates(run) for name, run in runs.items()},
        ),
    )
    return dataclasses.replace(evaluation, paper_tables=tables, figure=plot_roc)


def _estimator_accuracy(fusion: Fusion, faces: FaceSet) -> Table:
    pairs = [(fusion.conditions(face), face.labels) for face in faces]
    rows = [[f, percent(fmean(guess[f] == true[f] for guess, true in pairs))] for f in FACTORS]
    return Table("Conditions estimated correctly, in %", ["factor", "accuracy"], rows)


def _code_table(fusions: dict[str, Fusion]) -> Table:
    tables = [fusion.code_words()[0] for fusion in fusions.values()]
    rows = [
        [factor, value, *(", ".join(f"{d:.2f}" for d in table[factor][value]) for table in tables)]
        for factor in FACTORS
        for value in tables[0][factor]
    ]
    return Table("Code words", ["factor", "condition", *fusions], rows)


def _rates(run: Run) -> dict[str, float]:
    rates = {"all": run.curve.equal_error_rate}
    for factor, shots in SUBSETS.items():
        subset = run.probes.where(shot=shots)
        if trials := run.among(subset, subset):
            rates[factor] = trials.curve().equal_error_rate
    return rates
