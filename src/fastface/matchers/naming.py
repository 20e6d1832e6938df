"""Matchers from text such as `pca`, `free-parts(step=2)`, `pca+lfa` or `package.module:Class`."""

from __future__ import annotations

import ast
import importlib
import inspect
import re
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from fastface.errors import FastFaceError, InputError
from fastface.matchers.interface.base import Matcher
from fastface.matchers.storage.model import METHODS

_ALIASES: dict[str, tuple[str, dict[str, Any]]] = {
    "synthesized": ("free-parts", {"synthesis": "pose"}),
    "concatenated": ("free-parts", {"synthesis": "concatenated"}),
}
_OUTSIDE_BRACKETS = r"(?![^()\[\]]*[)\]])"
_WORDS = {"true": True, "false": False, "none": None}


def method_names() -> list[str]:
    """The names that `make_matchers` knows."""
    usable = [name for name, cls in METHODS.items() if not inspect.isabstract(cls)]
    return sorted({*usable, *_ALIASES} - {"fusion"})


def make_matchers(
    specs: Sequence[str], options: Sequence[str] = (), factors: Sequence[str] = ()
) -> dict[str, Matcher]:
    """An unfitted matcher for each specification, by the name to print.

    Each of `options`, written `name=value`, goes to every constructor that takes it. With
    `factors`, every matcher is fused with their condition codes.
    """
    shared = _settings(options)
    unused = set(shared)

    def build(cls: type[Matcher], own: dict[str, Any]) -> Matcher:
        known = cls.defaults()
        if unknown := own.keys() - known.keys():
            raise InputError(f"{cls.method} has no option {unknown.pop()!r}; it has {list(known)}")
        unused.difference_update(known)
        try:
            return cls(**{name: shared[name] for name in shared.keys() & known.keys()} | own)
        except TypeError as error:
            if isinstance(error, FastFaceError):
                raise
            raise InputError(f"cannot make {cls.method}: {error}") from error

    matchers = {}
    for spec in specs:
        members = [build(*_parsed(part)) for part in re.split(r"\+" + _OUTSIDE_BRACKETS, spec)]
        if len(members) > 1 or factors:
            members = [build(METHODS["fusion"], {"members": members, "factors": list(factors)})]
        matchers[f"coded {spec}" if factors else spec] = members[0]
    if unused:
        raise InputError(f"no chosen method has the option {unused.pop()!r}")
    return matchers


def import_plugin(name: str) -> ModuleType:
    """Import a user's module, which registers the matchers that it defines."""
    try:
        return importlib.import_module(name)
    except (ImportError, ValueError, TypeError) as error:
        raise InputError(f"cannot import {name!r} (is it on PYTHONPATH?): {error}") from error


def _parsed(text: str) -> tuple[type[Matcher], dict[str, Any]]:
    found = re.fullmatch(r"\s*([^()\s]+)\s*(?:\((.*)\))?\s*", text)
    if not found:
        raise InputError(f"{text!r} is not a method; write name or name(option=value, ...)")
    name, listed = found.groups("")
    own = _settings([part for part in re.split("," + _OUTSIDE_BRACKETS, listed) if part.strip()])
    if ":" in name:
        module, _, attribute = name.partition(":")
        cls = getattr(import_plugin(module), attribute, None)
        if not (isinstance(cls, type) and issubclass(cls, Matcher)):
            raise InputError(f"{module} has no subclass of Matcher called {attribute!r}")
        return cls, own
    name = name if name in METHODS else name.lower()
    if name not in method_names():
        raise InputError(f"there is no method {name!r}; choose from {', '.join(method_names())}")
    name, preset = _ALIASES.get(name, (name, {}))
    return METHODS[name], preset | own


def _settings(assignments: Sequence[str]) -> dict[str, Any]:
    settings = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not (name and equals):
            raise InputError(f"an option is written name=value, not {assignment!r}")
        try:
            value = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            value = _WORDS.get(text.lower(), text)
        settings[name.replace("-", "_")] = value
    return settings
