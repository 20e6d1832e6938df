"""One self-contained HTML page about an evaluation."""

from __future__ import annotations

import base64
import io
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import resources
from typing import Any

import numpy as np

from fastface._core import Array, info
from fastface._files import replacing
from fastface.errors import MissingExtraError
from fastface.evaluation import plots
from fastface.evaluation.results import Evaluation, Run
from fastface.evaluation.tables import Table
from fastface.faces import Face

_CROPS = 6


@dataclass(frozen=True)
class _Picture:
    source: str
    caption: str
    detail: str = ""


def page_template() -> Any:
    """The page, compiled with escaping on. Calling this checks for the `plot` extra."""
    plots.new_figure()
    try:
        import jinja2
    except ImportError:
        raise MissingExtraError.naming("plot", "the report") from None
    text = resources.files(__package__).joinpath("report.html").read_text("utf-8")
    return jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(text)


def write_report(evaluation: Evaluation, path: str | os.PathLike[str]) -> None:
    """Write the page, which refers to no other file and runs no script."""
    template, results = page_template(), evaluation.results.values()
    curves = [_chart("DET curves", partial(plots.plot_det, evaluation))]
    if evaluation.figure:
        curves.append(_chart("The paper's figure", partial(evaluation.figure, evaluation)))
    elif len(evaluation[0].eer_by_pose) > 1:
        curves.append(_chart("EER by pose", partial(plots.plot_eer_by_pose, evaluation)))
    timings = Table(
        "Timings, from decoded images",
        ["method", "train, s", "enrol a person, ms", "a probe against every template, ms"],
        [
            [
                r.name,
                f"{r.timings.train:.2f}",
                f"{1e3 * r.timings.enroll:.3f}",
                f"{1e3 * r.timings.probe:.3f}",
            ]
            for r in results
        ],
    )
    page = template.render(
        summary=evaluation.summary(),
        tables=evaluation.tables(),
        curves=curves,
        histograms=[_chart(r.name, partial(plots.plot_histogram, r), 4, 3) for r in results],
        crops={result.name: _crops(result.runs[0]) for result in results},
        failures=evaluation.failures,
        timings=timings,
        machine=info(),
    )
    with replacing(path) as file:
        file.write(page.encode(errors="backslashreplace"))


def _chart(caption: str, draw: Callable[[Any], object], *size: float) -> _Picture:
    figure, png = plots.new_figure(*size), io.BytesIO()
    draw(figure.add_subplot())
    figure.savefig(png, format="png")
    return _Picture(_data_url(png), caption)


def _crops(run: Run) -> list[_Picture]:
    """Some enrolled faces, then the probes that matched their own template worst."""
    trials = run.trials.select(run.trials.is_genuine)
    worst = dict.fromkeys(trials.probe_index[np.argsort(trials.scores)].tolist())
    shown: list[tuple[Face, str]] = [(face, "enrolled") for face in run.enrolled[:_CROPS]]
    shown += [(run.probes[place], "weak probe") for place in list(worst)[:_CROPS]]
    return [
        _Picture(_thumbnail(run.matcher.crop(face)), f"{face.subject}, {role}", face.name)
        for face, role in shown
    ]


def _thumbnail(crop: Array) -> str:
    from PIL import Image

    levels = (crop - crop.min()) * (255 / (float(np.ptp(crop)) or 1))
    image, png = Image.fromarray(levels.astype(np.uint8)), io.BytesIO()
    image.thumbnail((120, 120))
    image.save(png, "PNG")
    return _data_url(png)


def _data_url(png: io.BytesIO) -> str:
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
