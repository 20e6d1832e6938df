"""A matcher as plain JSON and arrays, and back. Decoding builds only registered classes."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import os
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from fastface._core import Array
from fastface.errors import FormatError, InputTypeError
from fastface.matchers.interface.base import METHODS, Matcher
from fastface.mixture import Mixture, PoseShift

Value = TypeVar("Value", bound=type)

_VALUE_CLASSES: dict[str, type] = {}


def storable(cls: Value) -> Value:
    """Let a dataclass stand in model files, under its name and by its constructor's fields."""
    _VALUE_CLASSES[cls.__name__] = cls
    return cls


storable(Mixture)
storable(PoseShift)


class UnknownMethodError(FormatError):
    """A file names a matcher class that this process has not defined."""


def encode(value: Any, arrays: list[Array], where: str = "the matcher") -> Any:
    """A tree for JSON. Arrays are appended to `arrays`, and stand in the tree by number."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        arrays.append(np.asarray(value, value.dtype.newbyteorder("<"), order="C"))
        return {"array": len(arrays) - 1}
    if isinstance(value, list | tuple):
        items = [encode(item, arrays, where) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, dict):
        return {"dict": [encode(list(pair), arrays, where) for pair in value.items()]}
    if isinstance(value, Matcher):
        tree = _encode_matcher(value, arrays)
        if value.is_fitted:
            tree |= {"id": value.model_id, "site": encode(value.site_, arrays, "site_")}
        return tree
    if (cls := _VALUE_CLASSES.get(type(value).__name__)) is type(value):
        fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(cls) if f.init}
        return {"value": type(value).__name__, "fields": _encode_named(fields, arrays)}
    raise InputTypeError(
        f"{where} holds a {type(value).__name__}, which a model file cannot: "
        "keep numbers, text, arrays, matchers, and lists and dicts of them"
    )


def _encode_matcher(matcher: Matcher, arrays: list[Array]) -> dict[str, Any]:
    learnt = {name: value for name, value in vars(matcher).items() if _is_learnt(name)}
    return {
        "method": matcher.method,
        "settings": _encode_named(matcher.settings, arrays),
        "learnt": _encode_named(learnt, arrays),
    }


def _is_learnt(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_") and name != "site_"


def _encode_named(values: dict[str, Any], arrays: list[Array]) -> dict[str, Any]:
    return {name: encode(values[name], arrays, name) for name in sorted(values)}


def decode(tree: Any, arrays: Sequence[Array]) -> Any:
    """The inverse of `encode`."""
    match tree:
        case list():
            return [decode(item, arrays) for item in tree]
        case {"array": number}:
            return arrays[number]
        case {"tuple": items}:
            return tuple(decode(items, arrays))
        case {"dict": pairs}:
            return dict(decode(pairs, arrays))
        case {"value": name, "fields": fields}:
            return _VALUE_CLASSES[name](**_decode_named(fields, arrays))
        case {"method": method, "settings": settings, "learnt": learnt}:
            if method not in METHODS:
                raise UnknownMethodError(
                    f"its method {method!r} is not known; first import the module that defines it "
                    "(--plugin MODULE)"
                )
            matcher = METHODS[method](**_decode_named(settings, arrays))
            learnt = {name: value for name, value in learnt.items() if _is_learnt(name)}
            vars(matcher).update(_decode_named(learnt, arrays))
            if "id" in tree:
                vars(matcher).update(model_id=tree["id"], site_=decode(tree["site"], arrays))
            return matcher
        case dict():
            raise ValueError(f"an unknown entry with the keys {list(tree)}")
    return tree


def _decode_named(trees: dict[str, Any], arrays: Sequence[Array]) -> dict[str, Any]:
    return {name: decode(tree, arrays) for name, tree in trees.items()}


def checksum(tree: Any, arrays: Sequence[Array]) -> str:
    """The SHA-256 of a tree and its arrays."""
    shapes = [(array.dtype.str, array.shape) for array in arrays]
    digest = hashlib.sha256(json.dumps([tree, shapes], sort_keys=True).encode())
    for array in arrays:
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def identify(matcher: Matcher) -> str:
    """A model's id. One that holds something that cannot be hashed is like no other."""
    arrays: list[Array] = []
    try:
        return checksum(_encode_matcher(matcher, arrays), arrays)[:16]
    except InputTypeError:
        return os.urandom(8).hex()
