"""Commands that need no data: `demo`, `info` and `bench`."""

from __future__ import annotations

from dataclasses import asdict
from importlib import metadata

import click

import fastface as ff
from fastface.cli.printing import json_output, progress_bars, show

# Each writes the same `cv2` folder, so the one installed last overwrites the others.
_OPENCV_PACKAGES = (
    "opencv-contrib-python",
    "opencv-python",
    "opencv-contrib-python-headless",
    "opencv-python-headless",
)


@click.command("demo")
@json_output
def demo_command(as_json: bool) -> None:
    """Enrol, calibrate and decide on rendered heads, then train two methods. It runs offline."""
    from fastface.evaluation.demo import claims_at_a_desk, claims_table

    claims = claims_at_a_desk()
    matchers = {"free-parts": ff.FreeParts(), "supervector": ff.Supervector()}
    evaluation = ff.evaluate(matchers, ff.synthetic_faces(20), splits=1)
    note = "These faces are synthetic, so the rates say nothing about accuracy on real ones."
    text = (
        f"fastface {ff.__version__} on the {ff.info()['kernels']} kernels\n"
        f"{note}\n\n{claims_table(claims)}\n\n"
        f"Two methods, trained and tested on other heads\n{evaluation}\n\n"
        "For your own photographs, with a sub-folder for each person:\n"
        "  fastface enroll desk.db --from path/to/photographs\n"
        "  fastface evaluate path/to/photographs --model pretrained"
    )
    show(text, {"note": note, "claims": list(map(asdict, claims)), **evaluation.to_dict()}, as_json)


@click.command("info")
@json_output
def info_command(as_json: bool) -> None:
    """Show the version, the kernels, the threads, and any clash of OpenCV packages."""
    facts = {"version": ff.__version__, **ff.info()}
    if clash := _opencv_clash():
        facts["warning"] = clash
    lines = [
        f"{name}: {', '.join(value) if isinstance(value, list) else value}"
        for name, value in facts.items()
    ]
    show("\n".join(lines), facts, as_json)


def _opencv_clash() -> str | None:
    installed = [name for name in _OPENCV_PACKAGES if any(metadata.distributions(name=name))]
    if len(installed) < 2:
        return None
    return (
        f"{' and '.join(installed)} overwrite each other's cv2, which can take away cv2.imshow. "
        f"To repair it: pip uninstall -y {' '.join(installed)} && pip install {installed[0]}"
    )


@click.command("bench")
@click.option("-k", "word", default="", metavar="WORD", help="Only the jobs whose name has this.")
@click.option("--seconds", default=0.2, show_default=True, help="How long to time each job for.")
@json_output
def bench_command(word: str, seconds: float, as_json: bool) -> None:
    """Time the compiled kernels beside their NumPy reference, and compare their results."""
    from fastface.evaluation.timing import against_reference, timing_table

    with progress_bars() as progress:
        results = against_reference(word, seconds, progress)
    data = {**ff.info(), "jobs": [result.to_dict() for result in results]}
    show(str(timing_table(results)), data, as_json)
