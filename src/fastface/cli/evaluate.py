"""The `evaluate` command."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any

import click

import fastface as ff
from fastface.cli import options as shared
from fastface.cli.printing import progress_bars, show
from fastface.evaluation.protocols import NAMED
from fastface.faces.face import Choice
from fastface.matchers.naming import make_matchers


@click.command("evaluate")
@click.argument("source", metavar="FACES", type=shared.PATH)
@shared.methods
@click.option(
    "--model", "models", multiple=True, metavar="FILE", help="Test a fitted model, or 'pretrained'."
)
@click.option("--protocol", type=click.Choice([*NAMED]), help="The rules for a public set.")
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
@click.option("--by", default="pose", metavar="LABEL", help="Break the EER down by this label.")
@shared.json_output
def evaluate_command(
    source: Path,
    specs: tuple[str, ...],
    options: tuple[str, ...],
    factors: tuple[str, ...],
    models: tuple[str, ...],
    protocol: str | None,
    cropped: bool,
    face: Choice,
    no_detect: bool,
    by: str,
    as_json: bool,
    **rules: Any,
) -> None:
    """Measure error rates on a manifest or a folder of people.

    People are split, so that nobody is in both training and testing.
    """
    matchers = make_matchers(specs or [shared.DEFAULT_METHOD] * (not models), options, factors)
    matchers |= {name: shared.open_model(name) for name in models}
    faces = ff.load_faces(
        source,
        cropped=cropped or protocol == "yaleb",
        detect=not (no_detect or protocol == "cmu"),
        face=face,
    )
    faces.where(**{by: ()})  # refuses an unknown label before the work
    with progress_bars() as progress:
        evaluation = ff.evaluate(matchers, faces, protocol=protocol, progress=progress, **rules)
    evaluation = dataclasses.replace(evaluation, by=by)
    show(str(evaluation), {**ff.info(), **evaluation.to_dict()}, as_json)
