"""The `evaluate` command."""

from __future__ import annotations

import dataclasses
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

import fastface as ff
from fastface.cli import options as shared
from fastface.cli.printing import progress_bars, show
from fastface.evaluation.protocols import NAMED
from fastface.evaluation.report import page_template
from fastface.faces.face import Choice
from fastface.matchers.interface.batches import Progress
from fastface.matchers.naming import make_matchers

_STUDY_FIGURES = {"feret": Path("feret-figure-3.png"), "ar": Path("ar-roc.png")}
_FIGURE_MARKS = {".svg": b"<?xml", ".pdf": b"%PDF"}


@click.command("evaluate")
@click.argument("source", metavar="FACES", type=shared.PATH)
@shared.methods
@click.option(
    "--model", "models", multiple=True, metavar="FILE", help="Test a fitted model, or 'pretrained'."
)
@click.option(
    "--protocol", type=click.Choice([*NAMED, *_STUDY_FIGURES]), help="The rules for a public set."
)
@shared.face_set
@shared.label_filter("--enroll", "Enrol from these faces [default: each person's first frontal].")
@shared.label_filter("--probe", "Probe with these faces [default: all that are not enrolled].")
@click.option("--enroll-each", is_flag=True, default=None, help="Make a template of each face.")
@click.option("--split", type=click.Choice(["random", "alternate"]), help="How to divide people.")
@click.option("--splits", type=int, help="Random splits to average over [default: 3].")
@click.option("--seed", type=int, help="The first split's seed [default: 0].")
@click.option(
    "--train-fraction", type=float, help="The share of people to train on [default: 0.5]."
)
@click.option("--adapt", is_flag=True, default=None, help="Tune to the training people's site.")
@click.option("--by", metavar="LABEL", help="Break the EER down by this label [default: pose].")
@click.option("--landmarks", type=shared.PATH, help="For FERET and AR: a manifest of landmarks.")
@click.option("--report", type=shared.PATH, help="Write an HTML report.")
@click.option("--figure", type=shared.PATH, help="Draw the DET curves, or the paper's figure.")
@click.option("--scores", type=shared.PATH, help="Write Bob score files into this folder.")
@shared.json_output
def evaluate_command(
    source: Path,
    protocol: str | None,
    landmarks: Path | None,
    report: Path | None,
    figure: Path | None,
    scores: Path | None,
    as_json: bool,
    **choices: Any,
) -> None:
    """Measure error rates on a manifest or a folder of people.

    People are split, so that nobody is in both training and testing.
    """
    if protocol in _STUDY_FIGURES and not (figure or report) and find_spec("matplotlib"):
        figure = _STUDY_FIGURES[protocol]
    if report or figure:
        page_template()  # a missing extra is reported before the work
    if report:
        shared.check_output(report, b"<!doctype html", "report")
    if figure:
        shared.check_output(figure, _FIGURE_MARKS.get(figure.suffix.lower(), b"PNG"), "figure")
    with progress_bars() as progress:
        if protocol in _STUDY_FIGURES:
            evaluation = _study(protocol, source, landmarks, progress, **choices)
        elif landmarks:
            raise click.UsageError("--landmarks goes with --protocol feret or ar")
        else:
            evaluation = _general(protocol, source, progress, **choices)
    show(str(evaluation), {**ff.info(), **evaluation.to_dict()}, as_json)
    for path, write in (
        (report, evaluation.write_report),
        (figure, evaluation.write_figure),
        (scores, evaluation.write_scores),
    ):
        if path:
            write(path)
            show(f"wrote {path}" * (not as_json), None, as_json=False)


def _general(
    protocol: str | None,
    source: Path,
    progress: Progress | None,
    specs: tuple[str, ...],
    options: tuple[str, ...],
    factors: tuple[str, ...],
    models: tuple[str, ...],
    cropped: bool,
    face: Choice,
    no_detect: bool,
    by: str | None,
    **rules: Any,
) -> ff.Evaluation:
    matchers = make_matchers(specs or [shared.DEFAULT_METHOD] * (not models), options, factors)
    matchers |= {name: shared.open_model(name) for name in models}
    cropped, no_detect = cropped or protocol == "yaleb", no_detect or protocol == "cmu"
    faces = ff.load_faces(source, cropped=cropped, detect=not no_detect, face=face)
    by = (by or "pose").casefold()
    faces.where(**{by: ()})  # refuses an unknown label before the work
    evaluation = ff.evaluate(matchers, faces, protocol=protocol, progress=progress, **rules)
    return dataclasses.replace(evaluation, by=by)


def _study(
    protocol: str,
    source: Path,
    landmarks: Path | None,
    progress: Progress | None,
    seed: int | None,
    **others: Any,
) -> ff.Evaluation:
    if any(others.values()) or (seed is not None and protocol == "ar"):
        raise click.UsageError(
            f"--protocol {protocol} fixes the methods, the split and the filters"
        )
    if protocol == "ar":
        return ff.evaluate_ar(ff.load_ar(source, landmarks), progress=progress)
    return ff.evaluate_feret(ff.load_feret(source, landmarks), seed=seed or 0, progress=progress)
