"""Scenes made from the clips in FASTFACE_VIDEOS: heads that move about on a plain background."""

import os
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest

import fastface as ff

SIZE = (640, 480)


class Stage:
    def __init__(self, folder):
        self.clips = sorted(Path(folder).glob("*.mpg"))
        self._outline = cv2.ellipse(
            np.zeros((288, 360), "u1"), (180, 144), (85, 125), 0, 0, 360, 1, -1
        )
        self._frames = cache(self._centred)

    def _centred(self, person):
        """A clip's frames, with the face in the middle, so that a cut changes nothing else."""
        capture, frames = cv2.VideoCapture(str(self.clips[person])), []
        while (read := capture.read())[0]:
            frames.append(read[1])
        shift = (180, 160) - ff.Face.detect(frames[0], bgr=True).landmarks.mean(0)
        return [np.roll(frame, shift.round().astype(int), (1, 0)) for frame in frames]

    def actor(self, person, time, x=320, y=240, scale=1.0, tilt=0, gain=1.0):
        """A person's head, and the pixels that it covers."""
        frames = self._frames(person)
        frame = frames[len(frames) - 1 - abs(time % (2 * len(frames) - 2) - len(frames) + 1)]
        matrix = cv2.getRotationMatrix2D((180, 160), -tilt, scale)
        matrix[:, 2] += (x - 180, y - 160)
        head = cv2.warpAffine(cv2.convertScaleAbs(frame, alpha=gain), matrix, SIZE)
        return head, cv2.warpAffine(self._outline, matrix, SIZE, flags=cv2.INTER_NEAREST)

    def frame(self, *actors):
        """A BGR frame, with each actor in front of those before."""
        frame = np.full((SIZE[1], SIZE[0], 3), 110, "u1")
        for head, covered in actors:
            cv2.copyTo(head, covered, frame)
        return frame

    def write(self, path, frames):
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 25, SIZE)
        for frame in frames:
            writer.write(frame)
        writer.release()
        return path


@pytest.fixture(scope="session")
def stage(detector):
    if not os.environ.get("FASTFACE_VIDEOS"):
        pytest.skip("FASTFACE_VIDEOS does not name the folder of clips")
    return Stage(os.environ["FASTFACE_VIDEOS"])
