"""The command that decides on video: `watch`."""

from __future__ import annotations

import json
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path

import click

import fastface as ff
from fastface.cli import options
from fastface.cli.printing import printable
from fastface.gallery.watching import watch


@click.command("watch")
@options.gallery
@click.argument("video", metavar="[CAMERA or VIDEO]", default="0")
@click.option("--name", help="Check only whether each person is this one.")
@click.option("--once", is_flag=True, help="Stop at the first person recognised or unknown.")
@click.option("--smallest", type=float, metavar="PIXELS", help="Ignore faces less high than this.")
@click.option("-o", "--output", type=options.PATH, help="Write a new video with boxes and names.")
@click.option("--json", "as_json", is_flag=True, help="Print each event as a line of JSON.")
@options.plugins
def watch_command(
    path: Path,
    video: str,
    name: str | None,
    once: bool,
    smallest: float | None,
    output: Path | None,
    as_json: bool,
) -> int:
    """Say who comes and goes, until the video ends or Ctrl-C.

    Give a camera's number (by default 0), a video file or a stream's URL. With --name or --once,
    the exit status is 0 only if someone was recognised. A printed photograph passes.
    """
    source = int(video) if video.isdecimal() else video
    recognised = False
    with (
        ff.Gallery.open(path) as gallery,
        closing(watch(gallery, source, name=name, smallest=smallest, output=output)) as events,
        suppress(KeyboardInterrupt),
    ):
        for event in events:
            click.echo(json.dumps(asdict(event)) if as_json else printable(str(event)))
            recognised |= event.kind == "recognised"
            if once and event.kind in ("recognised", "unknown"):
                break
    return 1 if (once or name is not None) and not recognised else 0
