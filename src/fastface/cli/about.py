"""Commands that need no data: `demo`, `info` and `bench`."""

from __future__ import annotations

import click

import fastface as ff
from fastface.cli import options
from fastface.cli.printing import show


@click.command("demo")
@options.json_output
def demo_command(as_json: bool) -> None:
    """Train, enrol and score on rendered heads, offline."""
    matchers = {"free-parts": ff.FreeParts()}
    evaluation = ff.evaluate(matchers, ff.synthetic_faces(24), splits=1)
    note = "These faces are synthetic, so the rates say nothing about accuracy on real ones."
    text = (
        f"fastface {ff.__version__} on the {ff.info()['kernels']} kernels\n"
        f"{note}\n\n{evaluation}\n\n"
        "For your own photographs, with a sub-folder for each person:\n"
        "  fastface evaluate path/to/photographs"
    )
    show(text, {"note": note, **evaluation.to_dict()}, as_json)


@click.command("info")
@options.json_output
def info_command(as_json: bool) -> None:
    """Show the version, the kernels and the threads."""
    facts = {"version": ff.__version__, **ff.info()}
    lines = [
        f"{name}: {', '.join(value) if isinstance(value, list) else value}"
        for name, value in facts.items()
    ]
    show("\n".join(lines), facts, as_json)
