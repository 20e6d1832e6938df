"""The `evaluate` command."""

from __future__ import annotations

import dataclasses
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from fastface.cli import options as shared
from fastface.cli.printing import progress_bars, show
from fastface.evaluation.choosing import FIXED_PROTOCOLS, evaluate_by_name
from fastface.evaluation.protocols import NAMED
from fastface.evaluation.report import page_template
from fastface.evaluation.studies import STUDIES

_STUDY_FIGURES = {"feret": Path("feret-figure-3.png"), "ar": Path("ar-roc.png")}
_FIGURE_MARKS = {".svg": b"<?xml", ".pdf": b"%PDF"}


class _Recorded(click.Command):
    """A command that keeps its words as they were typed, for the report."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["words"] = ("fastface", str(self.name), *args)
        return super().parse_args(ctx, args)


@click.command("evaluate", cls=_Recorded)
@click.argument("source", metavar="FACES", type=shared.PATH)
@shared.methods
@click.option(
    "--model", "models", multiple=True, metavar="MODEL", help=f"Test as it is: {shared.MODELS}."
)
@click.option("--study", type=click.Choice(STUDIES), help="Compare all of one paper's methods.")
@click.option(
    "--protocol", type=click.Choice([*NAMED, *FIXED_PROTOCOLS]), help="The rules for a public set."
)
@shared.nested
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
@click.option("--landmarks", type=shared.PATH, help="For FERET, AR and LFW: their manifest.")
@click.option("--pairs", type=shared.PATH, help="For LFW: the list [default: FACES/pairs.txt].")
@click.option("--report", type=shared.PATH, help="Write an HTML report.")
@click.option("--figure", type=shared.PATH, help="Draw the DET curves, or the paper's figure.")
@click.option("--scores", type=shared.PATH, help="Write Bob score files into this folder.")
@shared.json_output
def evaluate_command(
    source: Path,
    protocol: str | None,
    cropped: bool,
    no_detect: bool,
    nested: bool,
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
        evaluation = evaluate_by_name(
            source,
            protocol=protocol,
            cropped=cropped or None,
            nested=nested or None,
            detect=False if no_detect else None,
            progress=progress,
            **choices,
        )
    words = click.get_current_context().meta["words"]
    provenance = dataclasses.replace(evaluation.provenance, command=words)
    evaluation = dataclasses.replace(evaluation, provenance=provenance)
    show(str(evaluation), evaluation.to_dict() if as_json else None, as_json)
    for path, write in (
        (report, evaluation.write_report),
        (figure, evaluation.write_figure),
        (scores, evaluation.write_scores),
    ):
        if path:
            write(path)
            if not as_json:
                show(f"wrote {path}", None, as_json=False)
