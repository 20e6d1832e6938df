"""Camera frames for the benchmarks of detection and video, and a way to time calls in turns."""

import time

import cv2
import numpy as np


def clip_frames(path):
    capture = cv2.VideoCapture(str(path))
    frames = []
    while len(frames) < 64 and (read := capture.read())[0]:
        frames.append(read[1])
    return frames


def desk_frames(clip, size):
    """The clip at three quarters of the frame's height, swaying from side to side, with noise."""
    (width, height), rng = size, np.random.default_rng(0)
    scale = 0.75 * height / len(clip[0])
    noise = rng.integers(0, 9, (height + len(clip), width, 3), dtype="u1")
    frames = []
    for number, frame in enumerate(clip):
        left = (width - scale * frame.shape[1]) / 2 + 0.1 * height * np.sin(number / 10)
        matrix = np.array([[scale, 0, left], [0, scale, 0.25 * height]])
        placed = cv2.warpAffine(frame, matrix, size, borderMode=cv2.BORDER_REPLICATE)
        frames.append(cv2.add(placed, noise[number : number + height]))
    return frames


def side_by_side(*calls, seconds=0.25):
    """Each call's median time. They take turns in short bursts, so that drift affects all alike."""
    times = [[] for _ in calls]
    for _ in range(3):
        for call, own in zip(calls, times, strict=True):
            call()
            end = time.perf_counter() + seconds / 3
            while (start := time.perf_counter()) < end:
                call()
                own.append(time.perf_counter() - start)
    return [float(np.median(own)) for own in times]
