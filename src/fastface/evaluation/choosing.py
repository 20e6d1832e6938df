"""An evaluation from names and paths alone, as a command or a configuration file gives them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fastface.datasets.ar import load_ar
from fastface.datasets.feret import load_feret
from fastface.datasets.photographs import load_lfw
from fastface.errors import InputError
from fastface.evaluation.ar import evaluate_ar
from fastface.evaluation.comparison import Evaluation
from fastface.evaluation.feret import evaluate_feret
from fastface.evaluation.lfw import evaluate_lfw
from fastface.evaluation.running import evaluate
from fastface.evaluation.studies import evaluate_study
from fastface.matchers.interface.batches import Progress
from fastface.matchers.naming import DEFAULT_METHOD, make_matchers, open_model

# The protocols that fix their trials, and all that each leaves to choose.
FIXED_PROTOCOLS = {
    "feret": ("landmarks", "seed"),
    "ar": ("landmarks",),
    "lfw": ("landmarks", "pairs", "model", "method", "option"),
}


def evaluate_by_name(
    source: Path,
    *,
    specs: Sequence[str] = (),
    models: Sequence[str] = (),
    options: Mapping[str, Any] | None = None,
    factors: Sequence[str] = (),
    study: str | None = None,
    protocol: str | None = None,
    landmarks: Path | None = None,
    pairs: Path | None = None,
    progress: Progress | None = None,
    **rules: Any,
) -> Evaluation:
    """Choose among `evaluate`, a paper's study and a fixed protocol. None means not given."""
    named = {"method": specs, "model": models, "option": options, "factor": factors}
    given = {name for name, value in named.items() if value}
    others = {"study": study, "landmarks": landmarks, "pairs": pairs, **rules}
    given |= {name for name, value in others.items() if value is not None}
    if protocol in FIXED_PROTOCOLS:
        if refused := sorted(given.difference(FIXED_PROTOCOLS[protocol])):
            raise InputError(
                f"the protocol {protocol} fixes its trials, so it takes no {refused[0]}"
            )
    elif refused := sorted(given & {"landmarks", "pairs"}):
        takers = [name for name, taken in FIXED_PROTOCOLS.items() if refused[0] in taken]
        raise InputError(f"{refused[0]} go with the protocol {' or '.join(takers)}")
    if protocol == "feret":
        faces = load_feret(source, landmarks)
        return evaluate_feret(faces, seed=rules.get("seed") or 0, progress=progress)
    if protocol == "ar":
        return evaluate_ar(load_ar(source, landmarks), progress=progress)
    if study:
        if specs or models:
            raise InputError("a study compares its own methods, so it takes no method or model")
        rules |= {"factors": factors, "options": options}
        return evaluate_study(study, source, protocol=protocol, progress=progress, **rules)
    if not (specs or models):
        specs = ["pretrained" if protocol == "lfw" else DEFAULT_METHOD]
    matchers = make_matchers(specs, options, factors) | {name: open_model(name) for name in models}
    if protocol == "lfw":
        listed = load_lfw(source, pairs or source / "pairs.txt", landmarks)
        return evaluate_lfw(matchers, listed, progress=progress)
    return evaluate(matchers, source, protocol=protocol, progress=progress, **rules)
