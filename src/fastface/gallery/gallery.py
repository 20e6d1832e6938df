"""The gallery that users hold."""

from __future__ import annotations

import io
import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from fastface._core import Array, checks
from fastface.errors import (
    InputError,
    InputTypeError,
    NotCalibratedError,
    NotEnoughDataError,
)
from fastface.faces import Face
from fastface.faces.face_set import FaceSet, require_face
from fastface.faces.plausibility import require_structure
from fastface.gallery import database
from fastface.gallery.decisions import Calibration, Candidate, Decision, Enrolment
from fastface.gallery.index import Index
from fastface.gallery.records import Records, checked_name
from fastface.matchers import Matcher, Supervector
from fastface.matchers.interface.batches import (
    Failure,
    Progress,
    attempt,
    each_face,
    in_batches,
    usable,
)
from fastface.matchers.storage import model_files

log = logging.getLogger(__name__)

_ENROLLED_TO_CALIBRATE = 500


class _Settings(NamedTuple):
    revision: int
    matcher: Matcher
    calibration: Calibration | None


class _Template(NamedTuple):
    vector: Array
    fingerprints: list[int]


class Gallery:
    """Enrolled people, their matcher and its thresholds, in one SQLite file that holds no images.

    Make one with `create` or `open`. Every change is one transaction, and every call sees the
    changes of other processes. Threads can share one gallery.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._database = database.Database(_checked_path(path))
        self._records, self._index = Records(self._database), Index()
        try:
            self._settings = self._read_settings()
        except BaseException:
            self.close()
            raise

    @classmethod
    def create(cls, path: str | os.PathLike[str], matcher: Matcher | None = None) -> Self:
        """A new, empty gallery for a fitted matcher, by default `Supervector.pretrained()`."""
        matcher = Supervector.pretrained() if matcher is None else matcher
        if not isinstance(matcher, Matcher):
            raise InputTypeError(f"matcher must be a Matcher, not {type(matcher).__name__}")
        matcher.require_fitted()
        database.create(_checked_path(path), model_files.to_bytes((matcher, None)))
        return cls(path)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        """An existing gallery. No one's template is read until it is needed."""
        return cls(path)

    def close(self) -> None:
        """Release the file and the memory. Every change is already on disk."""
        self._database.close()
        self._index = Index()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return type(self), (self._database.path,)

    def __repr__(self) -> str:
        return f"<Gallery {self._database.name}>"

    def __len__(self) -> int:
        return int(self._database.query("SELECT count(*) FROM slots WHERE person = slot")[0][0])

    def __bool__(self) -> bool:
        return True

    def __contains__(self, name: str) -> bool:
        return bool(self._records.find(checked_name(name))[1])

    @property
    def names(self) -> list[str]:
        """Everyone who is enrolled, sorted."""
        return list(self.face_counts)

    @property
    def face_counts(self) -> dict[str, int]:
        """The number of faces that each person was enrolled from."""
        return self._records.face_counts()

    @property
    def matcher(self) -> Matcher:
        """The matcher, as the last calibration tuned it."""
        return self._current().matcher

    @property
    def calibration(self) -> Calibration | None:
        """The thresholds, or None before `calibrate` and `set_threshold`."""
        return self._current().calibration

    # Changes.

    def enroll(
        self, name: str, faces: Face | Iterable[Face], *, add: bool = False, replace: bool = False
    ) -> None:
        """Enrol one person from one face or several.

        If the name is taken, say whether to `add` these faces to that person's or `replace` them.
        """
        name, faces = checked_name(name), FaceSet.of_one_person(faces)
        self._require_free([name], add, replace)
        features = each_face(self._features, faces)
        self._write({name: self._template(faces, features)}, add, replace)

    def enroll_all(
        self,
        faces: Iterable[Face],
        *,
        add: bool = False,
        replace: bool = False,
        progress: Progress | None = None,
    ) -> Enrolment:
        """Enrol everyone under their subject, in one transaction. Unusable faces are listed."""
        people: dict[str, list[Face]] = {}
        for subject, own in FaceSet.of(faces).by_subject().items():
            people.setdefault(checked_name(subject), []).extend(own)
        self._require_free(people, add, replace)
        owners = [name for name, own in people.items() for _ in own]
        ordered = [face for own in people.values() for face in own]
        failures: list[Failure] = []
        templates: dict[str, _Template] = {}
        waiting: dict[str, list[tuple[Face, Any]]] = {}
        done = 0
        for batch in in_batches(ordered, progress, "enrolling"):
            for place, features in attempt(self._features, batch, failures).items():
                waiting.setdefault(owners[done + place], []).append((batch[place], features))
            done += len(batch)
            for name in waiting.keys() - set(owners[done : done + 1]):
                good, found = zip(*waiting.pop(name), strict=True)
                templates[name] = self._template(good, list(found))
        templates = dict(sorted(templates.items()))
        self._write(templates, add, replace)
        counts = {name: len(template.fingerprints) for name, template in templates.items()}
        return Enrolment(counts, tuple(failures))

    def remove(self, name: str) -> None:
        """Remove a person, and overwrite their name and templates in the file."""
        name = checked_name(name)
        with self._database.transaction(write=True):
            self._records.next_revision()
            if not self._records.erase(name):
                raise self._records.unknown(name)

    def calibrate(
        self,
        site_faces: Iterable[Face],
        false_accept_rate: float = 0.01,
        *,
        identify_rate: float | None = None,
        progress: Progress | None = None,
    ) -> Calibration:
        """Set the thresholds from faces with subjects, and with 8 people tune the matcher.

        Args:
            site_faces: from the cameras that will be used, of enrolled people or volunteers.
            false_accept_rate: the share of strangers' claims that `verify` may accept.
            identify_rate: the share of strangers' searches in which `identify` may name anyone;
                by default the same.
            progress: called with a task's name, the steps done and the steps in all.
        """
        from fastface.gallery.calibration import calibrate

        rate = checks.real_number(false_accept_rate, "false_accept_rate", 1e-12, 0.5)
        identify_rate = rate if identify_rate is None else identify_rate
        rates = rate, checks.real_number(identify_rate, "identify_rate", 1e-12, 0.5)
        given, failures = FaceSet.of(site_faces), list[Failure]()
        faces = FaceSet(usable(self._features, given, failures, progress))
        for failure in failures:
            log.warning("left out of the calibration: %s", failure)
        with self._database.transaction():
            present = set(faces.subjects)
            names = sorted(self.names, key=lambda name: name not in present)
            enrolled = [
                (name, entry.vector)
                for name in names[:_ENROLLED_TO_CALIBRATE]
                for entry in self._records.require(name)[1][:2]
            ]
            images = self._records.fingerprints()
        base = self.matcher.with_site(None)
        matcher, calibration = calibrate(base, faces, failures, enrolled, images, rates, progress)
        self._write_settings(matcher, calibration)
        return calibration

    def set_threshold(
        self, threshold: float, *, identify_threshold: float | None = None
    ) -> Calibration:
        """Decide by thresholds of your own, which are shown as uncalibrated."""
        threshold = checks.real_number(threshold, "threshold")
        if identify_threshold is not None:
            identify_threshold = checks.real_number(identify_threshold, "identify_threshold")
        calibration = Calibration(threshold, fixed_identify_threshold=identify_threshold)
        with self._database.transaction(write=True):
            self._write_settings(self.matcher, calibration)
        return calibration

    # Questions.

    def score(self, name: str, face: Face) -> float:
        """How much a face is like one person. It needs no calibration, and is no verdict."""
        return self._score(checked_name(name), face)[0]

    def verify(self, name: str, face: Face) -> Decision:
        """Is this the person that they claim to be?"""
        name = checked_name(name)
        score, settings = self._score(name, face)
        calibration = self._required(settings)
        threshold = calibration.threshold
        return Decision(score >= threshold, name, score, threshold, calibration.calibrated)

    def search(self, face: Face, k: int = 5) -> list[Candidate]:
        """The `k` people most like a face, best first. It needs no calibration."""
        return self._search(face, checks.whole_number(k, "k"))[0]

    def identify(self, face: Face) -> Decision:
        """Who is this, if anyone? The threshold rises with the number of people enrolled."""
        found, n_people, settings = self._search(face, 1)
        calibration = self._required(settings)
        threshold = calibration.identify_threshold(n_people)
        if not found:
            raise NotEnoughDataError(f"no one is enrolled in {self._database.name}")
        accepted = found[0].score >= threshold
        name = found[0].name if accepted else None
        return Decision(accepted, name, found[0].score, threshold, calibration.calibrated)

    # How.

    def _features(self, face: Face, matcher: Matcher | None = None) -> Any:
        require_face(face)
        matcher = matcher or self._settings.matcher
        features = matcher.extract(face)
        require_structure(face)
        matcher.require_face_like(face, features)
        return features

    def _template(self, faces: Iterable[Face], features: list[Any]) -> _Template:
        vector = self._settings.matcher.template_vector(features)
        return _Template(vector, [face.fingerprint for face in faces])

    def _score(self, name: str, face: Face) -> tuple[float, _Settings]:
        revision, entries = self._records.require(name)
        settings = self._current(revision)
        features = self._features(face, settings.matcher)
        if len(entries) == 1:
            return settings.matcher.compare_one(entries[0].vector, features), settings
        vectors = np.array([entry.vector for entry in entries])
        scores = settings.matcher.checked_compare(vectors, [features])[:, 0]
        return float(np.average(scores, weights=[entry.n_faces for entry in entries])), settings

    def _search(self, face: Face, k: int) -> tuple[list[Candidate], int, _Settings]:
        settings = self._current()
        features = self._features(face, settings.matcher)
        with self._database.search_lock:  # no other thread may move rows while they are scored
            self._index.refresh(self._database, self._records)
            if not self._index.n_people:
                return [], 0, settings
            scores = settings.matcher.checked_compare(self._index.vectors, [features])[:, 0]
            return self._index.best(scores, k), self._index.n_people, settings

    def _required(self, settings: _Settings) -> Calibration:
        if settings.calibration is None:
            raise NotCalibratedError(
                f"{self._database.name} has no threshold, so it gives scores but no decisions: "
                "calibrate it on faces from your site (fastface calibrate), or set a threshold"
            )
        return settings.calibration

    def _require_free(self, names: Iterable[str], add: bool, replace: bool) -> None:
        if checks.flag(add, "add") + checks.flag(replace, "replace") == 2:
            raise InputError("choose add or replace, not both")
        if not (add or replace) and (taken := [name for name in names if name in self]):
            others = f" (and {len(taken) - 1:,} others)" * (len(taken) > 1)
            raise InputError(
                f"{taken[0]!r}{others} is already enrolled: say add=True (--add) to keep the "
                "earlier faces too, or replace=True (--replace)"
            )

    def _write(self, templates: Mapping[str, _Template], add: bool, replace: bool) -> None:
        with self._database.transaction(write=True):
            self._require_free(templates, add, replace)  # again, now that no one else can write
            self._records.next_revision()
            for name, template in templates.items():
                if replace:
                    self._records.erase(name)
                earlier = self._records.find(name)[1] if add else []
                self._records.add(name, *template, earlier[0].person if earlier else None)

    def _current(self, revision: int | None = None) -> _Settings:
        settings = self._settings
        if settings.revision != (self._records.revisions()[1] if revision is None else revision):
            self._settings = settings = self._read_settings()
        return settings

    def _read_settings(self) -> _Settings:
        with self._database.transaction():
            revision = self._records.revisions()[1]
            rows = self._database.query("SELECT content FROM settings")
        if len(rows) != 1 or not isinstance(rows[0][0], bytes):
            raise self._database.damaged("its matcher is missing")
        match model_files.read(io.BytesIO(rows[0][0]), self._database.name):
            case (Matcher() as matcher, Calibration() | None as calibration):
                return _Settings(revision, matcher, calibration)
        raise self._database.damaged("it holds no matcher")

    def _write_settings(self, matcher: Matcher, calibration: Calibration) -> None:
        content = model_files.to_bytes((matcher, calibration))
        with self._database.transaction(write=True):
            self._records.next_revision()
            self._database.query("UPDATE state SET settings_revision = revision")
            self._database.query("UPDATE settings SET content = ?", content)


def _checked_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError(f"path must name a file, not be a {type(path).__name__}")
    return Path(path)
