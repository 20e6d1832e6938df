"""What an evaluation found."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from fastface._files import replacing
from fastface._words import counted
from fastface.errors import InputError, file_errors
from fastface.evaluation.protocols import Split
from fastface.evaluation.tables import Table, percent
from fastface.faces import Face, FaceSet
from fastface.matchers import Matcher
from fastface.matchers.interface.batches import Failure
from fastface.metrics import Curve, Trials, confidence_interval, rank_k_accuracy, write_scores

_MOST_POSES = 15  # more are rounded to multiples of 15 degrees


@dataclass(frozen=True)
class Timings:
    """Seconds to train, to enrol one person, and to score one probe against every template."""

    train: float
    enroll: float
    probe: float


@dataclass(frozen=True, eq=False)
class Run:
    """One trained matcher on one split. `enrolled` has the first face of each template."""

    matcher: Matcher
    trials: Trials
    enrolled: FaceSet
    probes: FaceSet
    timings: Timings

    @cached_property
    def curve(self) -> Curve:
        """Both error rates at every threshold."""
        return self.trials.curve()

    def among(
        self, probes: Iterable[Face], enrolled: Iterable[Face] | None = None
    ) -> Trials | None:
        """The trials of some probes and templates, or None unless both kinds of trial remain."""
        keep = np.ones(len(self.trials), bool)
        for chosen, faces, index in (
            (probes, self.probes, self.trials.probe_index),
            (enrolled, self.enrolled, self.trials.template_index),
        ):
            if chosen is not None:
                wanted = set(chosen)
                keep &= np.array([face in wanted for face in faces])[index]
        trials = self.trials.select(keep)
        return trials if 0 < trials.is_genuine.sum() < len(trials) else None


@dataclass(frozen=True, eq=False)
class Result:
    """One matcher's runs. Rates are fractions, and are means over the splits."""

    name: str
    origin: str
    runs: tuple[Run, ...]

    @property
    def eer(self) -> float:
        """The equal error rate over all trials, with one threshold for each split."""
        return fmean(run.curve.equal_error_rate for run in self.runs)

    @cached_property
    def interval(self) -> tuple[float, float]:
        """A 95% interval for `eer`, from resampling the test people."""
        return confidence_interval([run.trials for run in self.runs], n_resamples=500)

    @cached_property
    def rank_1(self) -> float:
        """The share of probes whose own person scores highest."""
        return fmean(rank_k_accuracy(run.trials) for run in self.runs)

    @property
    def timings(self) -> Timings:
        """The median of each time over the splits."""
        rows = [list(asdict(run.timings).values()) for run in self.runs]
        return Timings(*np.median(rows, axis=0).tolist())

    def false_reject_rate_at(self, false_accept_rate: float) -> float:
        """The false rejects when the test impostors are accepted at no more than this rate."""
        return fmean(run.curve.false_reject_rate_at(false_accept_rate) for run in self.runs)

    @cached_property
    def eer_by_pose(self) -> dict[float, float]:
        """The EER among the probes of each labelled pose."""
        return self.eer_by("pose")

    def eer_by(self, label: str) -> dict[Any, float]:
        """The EER among the probes with each value of a label."""
        probes = FaceSet(face for run in self.runs for face in run.probes)
        probes.where(**{label: ()})  # refuses a label that no probe has
        coarse = label == "pose" and len(probes.values(label)) > _MOST_POSES
        groups: dict[Any, list[Face]] = {}
        for face in probes:
            if (value := face.label(label)) is not None:
                groups.setdefault(15.0 * round(value / 15) if coarse else value, []).append(face)
        rates = {}
        for value in sorted(groups) if label == "pose" else groups:
            sets = [trials for run in self.runs if (trials := run.among(groups[value]))]
            if sets:
                rates[value] = fmean(trials.curve().equal_error_rate for trials in sets)
        return rates


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The results by name, and what they were measured on. `print` it for the tables.

    `evaluation[0]` and `evaluation["name"]` each give a result.
    """

    results: dict[str, Result]
    faces: FaceSet
    splits: tuple[Split, ...]
    failures: tuple[Failure, ...]
    skipped: tuple[Path, ...] = ()
    by: str = "pose"  # the label that the printed EERs are broken down by
    paper_tables: tuple[Table, ...] = ()  # a paper's study prints these in place of the usual ones
    figure: Callable[[Evaluation, Any], object] | None = None  # and draws this on an axis

    def __getitem__(self, key: int | str) -> Result:
        return self.results[key] if isinstance(key, str) else list(self.results.values())[key]

    @property
    def eer(self) -> float:
        """The equal error rate, if one matcher was evaluated."""
        if len(self.results) > 1:
            raise InputError(f"choose a result first, from {list(self.results)}")
        return self[0].eer

    def summary(self) -> list[str]:
        """What was measured, in a few lines."""
        split, trials = self.splits[0], self[0].runs[0].trials
        n_train, n_test = len(split.train.subjects), len(split.test.subjects)
        people = f"{n_train} people to train and {n_test} to test" if n_train else "all are tested"
        several = len(self.splits) > 1
        return [
            f"{len(self.faces):,} faces of {len(self.faces.subjects):,} people; {people}"
            + f", mean over {len(self.splits)} splits" * several,
            f"{len(trials.genuine):,} genuine and {len(trials.impostor):,} impostor trials"
            + " in the first split" * several,
            f"{counted(len(self.failures), 'face')} could not be used"
            + f"; skipped {counted(len(self.skipped), 'other file')}" * bool(self.skipped),
        ]

    def tables(self) -> list[Table]:
        """The error rates overall, and for each value of the label `by`."""
        if self.paper_tables:
            return list(self.paper_tables)
        results = self.results.values()
        overall = Table(
            "Error rates, in %",
            ["method", "EER", "95% interval", "FRR at 1% FAR", "rank 1", "model"],
            [
                [
                    result.name,
                    percent(result.eer),
                    " to ".join(map(percent, result.interval)),
                    percent(result.false_reject_rate_at(0.01)),
                    percent(result.rank_1),
                    result.origin,
                ]
                for result in results
            ],
        )
        rates = {result.name: result.eer_by(self.by) for result in results}
        by_label = Table.of_rates(f"EER by the probe's {self.by}, in %", "method", rates)
        return [overall, by_label] if len(by_label.header) > 1 else [overall]

    def to_dict(self) -> dict[str, Any]:
        """Everything that is printed, as JSON types. Rates are fractions."""
        return {
            "faces": len(self.faces),
            "people": len(self.faces.subjects),
            "splits": [
                {"train": split.train.subjects, "test": split.test.subjects}
                for split in self.splits
            ],
            "failures": [str(failure) for failure in self.failures],
            "skipped": [str(path) for path in self.skipped],
            "paper_tables": [asdict(table) for table in self.paper_tables],
            "results": [
                {
                    "name": result.name,
                    "model": result.origin,
                    "eer": result.eer,
                    "interval": list(result.interval),
                    "eer_by_split": [run.curve.equal_error_rate for run in result.runs],
                    f"eer_by_{self.by}": {
                        Table.heading(value): rate for value, rate in result.eer_by(self.by).items()
                    },
                    "false_reject_rate_at_1_percent": result.false_reject_rate_at(0.01),
                    "rank_1": result.rank_1,
                    "seconds": asdict(result.timings),
                }
                for result in self.results.values()
            ],
        }

    def write_scores(self, folder: str | os.PathLike[str]) -> None:
        """Write a Bob score file, `<n>-<method>-split<n>.csv`, for each method and split."""
        with file_errors(folder, "create"):
            Path(folder).mkdir(parents=True, exist_ok=True)
        for number, (name, result) in enumerate(self.results.items(), 1):
            stem = f"{number}-" + "-".join(re.findall(r"[\w+]+", name))[:100]
            for split, run in enumerate(result.runs):
                write_scores(run.trials, Path(folder, f"{stem}-split{split}.csv"))

    def write_figure(self, path: str | os.PathLike[str]) -> None:
        """Draw the paper's figure of a study, or else the DET curves, as PNG, SVG or PDF."""
        from fastface.evaluation import plots

        figure = plots.new_figure(7, 5)
        (self.figure or plots.plot_det)(self, figure.add_subplot())
        kind = Path(path).suffix.lower()[1:]
        with replacing(path) as file:
            figure.savefig(file, format=kind if kind in ("svg", "pdf") else "png")

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page. It needs the `plot` extra, and shows faces."""
        from fastface.evaluation.report import write_report

        write_report(self, path)

    def __str__(self) -> str:
        failures = [f"  {failure}" for failure in self.failures]
        return "\n\n".join(["\n".join(self.summary() + failures), *map(str, self.tables())])

    def __repr__(self) -> str:
        rates = ", ".join(f"{name} {result.eer:.2%}" for name, result in self.results.items())
        return f"<Evaluation: EER of {rates}>"
