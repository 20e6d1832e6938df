"""One step for each old version of the model file, from its tree to that of the next.

The numbers here are what the code of that version held as constants. They never change. A model
keeps its id, because it keeps its scores.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from fastface.matchers.storage.model import method_class

Node = dict[str, Any]


def upgraded(tree: Any, version: int) -> Any:
    """The tree of a file of `version`, as today's version would hold it."""
    for step in _STEPS[version - 1 :]:
        tree = _at_each_node(step, tree)
    return tree


def _at_each_node(step: Callable[[Node], None], tree: Any) -> Any:
    if isinstance(tree, list):
        return [_at_each_node(step, item) for item in tree]
    if isinstance(tree, dict):
        tree = {key: _at_each_node(step, item) for key, item in tree.items()}
        step(tree)
    return tree


def _value(name: str, **fields: Any) -> Node:
    return {"value": name, "fields": fields}


def _head_1(nose_depth: float) -> Node:
    eyes, mouth = [[-0.47, 0, 0], [0.47, 0, 0]], [[-0.38, 1, 0.06], [0.38, 1, 0.06]]
    return _value("Head", points=[*eyes, [0, 0.55, nose_depth], *mouth])


_MOUTHLESS_1 = _value("MouthlessCrop", height=115, width=98, eye_row=62, eyes_to_nose=36, blur=0.5)
_EYE_ALIGNED_1 = _value("EyeAlignedCrop", height=56, width=46, eye_row=18, eye_gap=22, blur=0.5)
_UNWRAPPER_1 = _value(
    "Unwrapper",
    head=_head_1(0.49),
    cylinder=_value(
        "Cylinder",
        radius=1.22,
        flattening=0.82,
        front=0.2,
        nose=_value("Nose", height=0.08, width=0.24, top=-0.2, tip=0.55, underside=0.25),
    ),
    grid=_value("Grid", rows=82, columns=64, pixels_per_unit=30, above_eyes=1.2),
    affine_share=0.45,
    blur=0.33,
    crop_width=1.8,
    crop_eye_height=0.28,
)
_PATCHER_1 = _value(
    "Patcher",
    unwrapper=_UNWRAPPER_1,
    size=8,
    step=1,
    n_coefficients=20,
    spectrum=1.7,
    shadow=0.02,
    softness=0.55,
    obliquity=2.4,
)
_CONSTANTS_1: dict[str, Node] = {
    "supervector": {
        "turn_bonus_": _value("TurnBonus", weight=0.06, tuned_weight=0.03, scale=0.04),
        "noise_limit_": -25.0,
    },
    "free-parts": {"framing_": _MOUTHLESS_1, "head_": _head_1(0.42), "shortlist_": 8},
    "light-fields": {"framing_": _MOUTHLESS_1, "head_": _head_1(0.42)},
    **{name: {"framing_": _MOUTHLESS_1} for name in ("eigenfaces", "fisherfaces")},
    **{name: {"framing_": _EYE_ALIGNED_1} for name in ("pca", "ica", "lfa", "fusion")},
}


def _from_1(node: Node) -> None:
    """Version 2 holds the crops' and the supervector's constants, and hashes of named files."""
    match node:
        case {"value": "FisherEncoder", "fields": fields}:
            gains = {"count_gain": 0.6, "variance_gain": 0.53, "place_gain": 0.67}
            fields.update(gains, patcher=_PATCHER_1, window=3.3 * 0.093, power=0.68)
        case {"value": "Metric", "fields": fields}:
            fields.update(cohort_power=0.25)
        case {"value": "ConditionEstimator", "fields": fields}:
            fields.update(coding=fields.pop("ballots"), biases=fields.pop("handicaps"))
        case {"method": str(method), "settings": _, "learnt": learnt}:
            node["files"] = {}
            for ancestor in (method_class(method) or object).__mro__:
                learnt.update(_CONSTANTS_1.get(getattr(ancestor, "method", ""), {}))


_STEPS = [_from_1]
VERSION = len(_STEPS) + 1
