"""One self-contained HTML page about an evaluation."""

from __future__ import annotations

import base64
import io
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import resources
from typing import Any

import numpy as np

from fastface._core import Array
from fastface._files import replacing
from fastface.errors import MissingExtraError
from fastface.evaluation import plots
from fastface.evaluation.provenance import Provenance, RelativeNames, without_folders
from fastface.evaluation.results import Result, Run
from fastface.evaluation.tables import Table
from fastface.matchers.interface.batches import Failure

Drawing = Callable[[Any], object]  # on an axis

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
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["short"] = without_folders
    return environment.from_string(text)


@dataclass(frozen=True)
class Page:
    """What the report shows. `relative` takes the user's folders out of the faces' names."""

    summary: list[str]
    tables: list[Table]
    charts: Mapping[str, Drawing]
    results: list[Result]
    failures: Sequence[Failure]
    provenance: Provenance
    relative: RelativeNames

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write the page, which refers to no other file and runs no script."""
        page = page_template().render(
            summary=self.summary,
            tables=self.tables,
            curves=[_chart(caption, draw) for caption, draw in self.charts.items()],
            histograms=[
                _chart(each.name, partial(plots.plot_histogram, each), 4, 3)
                for each in self.results
            ],
            crops={each.name: self._crops(each.runs[0]) for each in self.results},
            failures=[self.relative(str(failure)) for failure in self.failures],
            provenance=self.provenance.rows(),
            models=self._models(),
        )
        with replacing(path) as file:
            file.write(page.encode(errors="backslashreplace"))

    def _models(self) -> Table:
        header = ["method", "model ids", "train, s", "enrol a person, ms", "score a probe, ms"]
        rows = [
            [
                each.name,
                ", ".join(dict.fromkeys(each.model_ids)),
                f"{each.timings.train:.2f}",
                f"{1e3 * each.timings.enroll:.3f}",
                f"{1e3 * each.timings.probe:.3f}",
            ]
            for each in self.results
        ]
        return Table("Models, and their times from decoded images", header, rows)

    def _crops(self, run: Run) -> list[_Picture]:
        """Some enrolled faces, then the probes that matched their own template worst."""
        trials, failed = run.trials.select(run.trials.is_genuine), {f.face for f in self.failures}
        places = dict.fromkeys(trials.probe_index[np.argsort(trials.scores)].tolist())
        roles = {"enrolled": list(run.enrolled), "weak probe": [run.probes[i] for i in places]}
        return [
            _Picture(
                _thumbnail(run.matcher.crop(face)),
                f"{face.subject}, {role}",
                self.relative(face.name),
            )
            for role, faces in roles.items()
            for face in [face for face in faces if face not in failed][:_CROPS]
        ]


def _chart(caption: str, draw: Drawing, *size: float) -> _Picture:
    figure, png = plots.new_figure(*size), io.BytesIO()
    draw(figure.add_subplot())
    figure.savefig(png, format="png")
    return _Picture(_data_url(png), caption)


def _thumbnail(crop: Array) -> str:
    from PIL import Image

    levels = (crop - crop.min()) * (255 / (float(np.ptp(crop)) or 1))
    image, png = Image.fromarray(levels.astype(np.uint8)), io.BytesIO()
    image.thumbnail((120, 120))
    image.save(png, "PNG")
    return _data_url(png)


def _data_url(png: io.BytesIO) -> str:
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
