"""dlib's ResNet as a matcher: fastface evaluate FACES --method deep_network:DlibResNet."""

import os
from functools import cache
from pathlib import Path
from threading import Lock

import cv2
import dlib
import numpy as np

import fastface as ff

# Where the eyes, the nose and the mouth corners lie in the network's 150×150 input.
PLACES = np.array([(47, 49), (100, 49), (74, 79), (52, 103), (96, 103)], np.float32)
ONE_AT_A_TIME = Lock()  # `embed` is called from several threads, and dlib's network has state


@cache
def network() -> dlib.face_recognition_model_v1:
    """The weights are at github.com/davisking/dlib-models."""
    path = Path(os.environ["FASTFACE_DLIB_MODELS"], "dlib_face_recognition_resnet_model_v1.dat")
    return dlib.face_recognition_model_v1(str(path))


class DlibResNet(ff.Embedding, name="dlib"):
    """A face's vector is the network's descriptor."""

    metric = "euclidean"

    def embed(self, face: ff.Face) -> np.ndarray:
        """Align the face as the network expects, and run it."""
        if face.is_cropped:
            chip = cv2.resize(face.rgb, (150, 150))
        else:
            matrix, _ = cv2.estimateAffinePartial2D(
                face.landmarks, PLACES, ransacReprojThreshold=99
            )
            chip = cv2.warpAffine(face.rgb, matrix, (150, 150))
        with ONE_AT_A_TIME:
            return np.array(network().compute_face_descriptor(chip))
