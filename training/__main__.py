"""Rebuild the default model and the estimator of conditions from FairFace."""

from __future__ import annotations

import argparse
import logging
import shutil
from pathlib import Path

from fastface.faces.quality.conditions import WEIGHTS
from fastface.matchers.hybrid.matcher import PRETRAINED
from training import recipe, teacher
from training.corpus import Corpus


def main() -> None:
    """Run every stage that the work folder does not already hold."""
    parser = argparse.ArgumentParser("python -m training", description=__doc__)
    parser.add_argument("fairface", type=Path, help="holds train/ and fairface_label_train.csv")
    parser.add_argument("work", type=Path, help="for checkpoints and the two finished files")
    parser.add_argument("--faces", type=int, help="use only the first so many")
    parser.add_argument("--length", type=float, default=1, help="the share of the usual steps")
    parser.add_argument("--install", action="store_true", help="replace the package's files")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%H:%M")
    work = options.work
    work.mkdir(parents=True, exist_ok=True)

    kept = recipe.kept(
        work / "corpus.npz", lambda: vars(Corpus.read(options.fairface, options.faces))
    )
    corpus = Corpus(**kept)
    vectors = recipe.kept(
        work / "teacher.npz", lambda: {"vectors": teacher.describe(options.fairface, corpus.files)}
    )["vectors"]
    model = recipe.train_model(corpus, teacher.targets_from(vectors), work, options.length)
    model.save(work / PRETRAINED.name)
    recipe.train_conditions(corpus, work, options.length)
    if options.install:
        for shipped in (PRETRAINED, WEIGHTS):
            shutil.copyfile(work / shipped.name, shipped)


if __name__ == "__main__":
    main()
