"""Verify a claim at a camera: python examples/camera.py GALLERY NAME [CAMERA or VIDEO].

A printed photograph of the person passes, so a door needs a second factor.
"""

import statistics
import sys
from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np

import fastface as ff

FRAMES = 7  # usable ones, in one attempt
PATIENCE = 100  # frames to wait for them
ATTEMPTS = 3  # each is another chance for a stranger, so 1% an attempt allows 3% in all


def faces_in(frames: Iterator[np.ndarray]) -> Iterator[ff.Face]:
    """The face in each frame that shows exactly one."""
    for frame in frames:
        try:
            yield ff.Face.detect(frame, bgr=True)
        except ff.UnusableFaceError:
            continue


def attempt(gallery: ff.Gallery, name: str, faces: Iterator[ff.Face]) -> bool:
    """One decision, on the median frame. Taking the best would multiply the false accepts."""
    margins = []
    for face in faces:
        try:
            decision = gallery.verify(name, face)
        except ff.UnusableFaceError:
            continue
        margins.append(decision.score - decision.threshold)
        if len(margins) == FRAMES:
            return statistics.median(margins) >= 0
    return False


def admit(gallery: ff.Gallery, name: str, frames: Iterator[np.ndarray]) -> bool:
    """A few attempts, and no more. A real door also locks the name out for a while afterwards."""
    for number in range(1, ATTEMPTS + 1):
        if attempt(gallery, name, faces_in(islice(frames, PATIENCE))):
            return True
        print(f"attempt {number} of {ATTEMPTS} failed", file=sys.stderr)
    return False


def frames_of(source: str) -> Iterator[np.ndarray]:
    """The frames of a camera's number, or of a video file."""
    capture = cv2.VideoCapture(int(source) if source.isdigit() else source)
    if not capture.isOpened():
        raise ff.FileError(f"cannot open the camera or video {source}")
    try:
        while (read := capture.read())[0]:
            yield read[1]
    finally:
        capture.release()


def main(path: str, name: str, source: str = "0") -> int:
    """0 for an accept, 1 for a reject and 2 for an error."""
    try:
        with ff.Gallery.open(path) as gallery:
            accepted = admit(gallery, name, frames_of(source))
    except ff.FastFaceError as error:
        print(error, file=sys.stderr)
        return 2
    print("accepted" if accepted else "rejected")
    return 0 if accepted else 1


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        print(__doc__, file=sys.stderr)
        sys.exit(2)
    sys.exit(main(*sys.argv[1:]))
