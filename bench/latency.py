"""The default model beside the bare networks on ONNX Runtime: python bench/latency.py VIDEO.

VIDEO shows one person, and is set in 640×480 BGR frames. Our side is the whole public call, on a
calibrated gallery that also holds 40 rendered heads. Theirs is only the networks, on inputs that
are ready, with no alignment, decoding of boxes or search.
"""

import sys
import tempfile
from itertools import cycle
from pathlib import Path

import peers
from scenes import clip_frames, desk_frames, side_by_side
from threadpoolctl import threadpool_limits

import fastface as ff


def jobs(frames, gallery):
    """(what we do, our call, the peers' names, their calls)."""
    matcher, face = gallery.matcher, ff.Face.detect(frames[0], bgr=True)
    template, grey, points = matcher.enroll(face), face.image, face.landmarks
    london = ff.Supervector.pretrained()
    of_london = london.enroll(face)
    heads = ff.synthetic_faces(40, poses=[0], expressions=["neutral"], shots=3)
    gallery.enroll_all(heads.where(shot=1), force=True)
    gallery.enroll("anna", face)
    gallery.calibrate(heads.where(shot=[2, 3]), 0.01)
    tracker, stream = ff.Tracker(smallest=80, bgr=True), cycle(frames + frames[::-1])
    network = peers.MobileFaceNet().bare
    look, scan = peers.onnx_yunet(96, 96), peers.onnx_yunet(160, 128)

    def from_landmarks():
        return matcher.score(template, ff.Face(grey, points))

    def from_tracked_frame():
        assert gallery.verify("anna", tracker.update(next(stream))[0])

    def from_fresh_frame():
        assert gallery.verify("anna", ff.Face.detect(next(stream), smallest=80, bgr=True))

    yield "landmarks to a score", from_landmarks, "MobileFaceNet", [network]
    yield (
        "the same, London model",
        lambda: london.score(of_london, ff.Face(grey, points)),
        "MobileFaceNet",
        [network],
    )
    yield "a tracked frame to a decision", from_tracked_frame, "and 96×96 YuNet", [network, look]
    yield (
        "a fresh frame to a decision, `smallest=80`",
        from_fresh_frame,
        "and a 160×128 scan",
        [network, look, scan],
    )
    if dlib := peers.dlib_network():
        chip = face.rgb[:150, :150].copy()
        yield (
            "landmarks to a score",
            from_landmarks,
            "dlib's ResNet, with BLAS",
            [lambda: dlib.compute_face_descriptor(chip)],
        )


def repeated(call, times=10):
    """So that the tracker's scans, which come now and then, are in the median."""
    return lambda: [call() for _ in range(times)]


def batch_gain(frames):
    found = [ff.Face.detect(frame, bgr=True) for frame in frames]
    pictures = [(face.image, face.landmarks) for face in found] * 8
    matcher = ff.pretrained()
    templates = [matcher.enroll(face) for face in found]

    def on(threads):
        def call():
            with threadpool_limits(threads, "openmp"):
                matcher.score_matrix(templates, faces)

        return call

    faces = [ff.Face(*each) for each in pictures]
    one, two = side_by_side(on(1), on(2), seconds=3)
    return len(faces), one / len(faces), one / two


def main(video):
    frames = desk_frames(clip_frames(video), (640, 480))
    print("| from | ms | on ONNX Runtime | its ms | ratio |\n|---|--:|---|--:|--:|")
    with (
        tempfile.TemporaryDirectory() as folder,
        ff.Gallery.create(Path(folder, "desk.db")) as gallery,
        threadpool_limits(1),
    ):
        for job, ours, peer, calls in jobs(frames, gallery):
            ten, *parts = side_by_side(repeated(ours), *calls, seconds=0.6)
            own, theirs = ten / 10, sum(parts)
            print(
                f"| {job} | {1e3 * own:.2f} | {peer} | {1e3 * theirs:.2f} | {theirs / own:.1f}× |"
            )
    n, each, gain = batch_gain(frames)
    print(f"\nA batch of {n} takes {1e3 * each:.2f} ms a face; two threads gain {gain:.2f}×.")


if __name__ == "__main__":
    main(sys.argv[1])
