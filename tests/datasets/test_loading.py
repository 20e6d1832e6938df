from functools import partial
from unicodedata import normalize

import cv2
import numpy as np
import pytest
from PIL import Image

import fastface as ff
from fastface.datasets.splits import folds, shuffled
from fastface.datasets.synthetic import render_head

CLEAN = """path,subject,pose,light,left_eye_x,left_eye_y,right_eye_x,right_eye_y
a/1.png,001,-22.5,left,10.5,12,20,12
a/2.png,1,0,left,10,12.25,20,12
"""


@pytest.fixture
def folder(tmp_path, rng):
    for name in ("a/1.png", "a/2.png", "a/10.PNG", "b/trip/plain"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (30, 30), dtype="u1")).save(tmp_path / name, "PNG")
    return tmp_path


def load(folder, text, **options):
    (folder / "list.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return ff.load_faces(folder / "list.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",25"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("path,subject,pose,light,left_eye_x", "Path,SUBJECT,Pose,Light,Left eye X"),
        "Staff, spring\n\n" + CLEAN.replace("\na/2", "\n,,,,\n\na/2"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("0,left", "0,\uff4ceft."),
        CLEAN.replace(",", ";").replace(".5", ",500").replace(".25", ",250"),
        CLEAN.replace("a/", "a\\").replace("0,left", "0,LEFT"),
        CLEAN.replace("\na/2", "\n" + CLEAN.split()[0] + "\na/2"),
    ],
)
def test_a_manifest_reads_alike_however_it_was_saved(folder, text):
    rows = [(f.path, f.subject, f.pose, f.labels, *f.landmarks[0]) for f in load(folder, text)]
    assert rows == [
        (folder / "a/1.png", "001", -22.5, {"light": "left"}, 10.5, 12),
        (folder / "a/2.png", "1", 0, {"light": "left"}, 10, 12.25),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        (CLEAN.split()[0], "no faces"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.replace("001", "Zoë").encode("cp1252"), "UTF-8"),
        (CLEAN.replace("light", "Pose"), "two columns"),
        (CLEAN.replace("-22.5", "left"), "line 2: pose is 'left'"),
        (CLEAN.replace("10.5", "10,5"), "line 2: 9 cells"),
        (CLEAN.replace("12.25", ""), "line 3: left_eye_y is missing"),
        (CLEAN.replace("001", ""), "line 2: subject is empty"),
        (CLEAN.replace("001", '"001'), "line 2: a quotation mark"),
        (CLEAN.replace("001", "Al").replace(",1,", ",al,"), "same person"),
        (CLEAN.replace("001", "O'N").replace(",1,", ",O\u2019N.,"), "same person"),
        (CLEAN.replace("10.5", '"1,050"'), "line 2: is 1,050 in thousands"),
        (CLEAN + "x" * 99_999, "a line of more than"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_bad_manifest_names_the_line_and_the_cause(folder, text, cause):
    with pytest.raises(ff.FormatError, match=cause):
        load(folder, text)


def test_images_are_decoded_only_when_used(folder):
    faces = load(folder, CLEAN.replace("2.png", "gone.png"))
    assert faces[0].image.shape == (30, 30)
    with pytest.raises(FileNotFoundError, match=r"gone\.png"):
        faces[1].region()


def test_a_photograph_is_a_crop_only_on_request(folder):
    assert load(folder, "path\na/1.png", cropped=True)[0].landmarks is None
    with pytest.raises(ff.UnusableFaceError, match="no landmarks"):
        load(folder, "path\na/1.png", detect=False)[0].region()


def test_a_folder_names_people_and_counts_strays(folder):
    strays = [".DS_Store", "a/._1.png", "a/clip.mp4", "b/notes", "loose.png"]
    for name in strays:
        (folder / name).write_bytes(b"\0\0\0\x18ftypmp42")
    faces = ff.load_faces(folder)
    assert [(face.subject, face.path.name) for face in faces] == [
        ("a", "1.png"),
        ("a", "2.png"),
        ("a", "10.PNG"),
        ("b", "plain"),
    ]
    assert sorted(faces.skipped) == [folder / name for name in strays]


def test_a_flat_folder_shows_the_layout_or_names_people_by_file(folder):
    with pytest.raises(ff.InputError, match=r"no sub-folders.*anna"):
        ff.load_faces(folder / "a")
    assert ff.load_faces(folder / "a", name_by_file=True).subjects == ["1", "10", "2"]


def test_where_is_loose_for_labels_and_exact_for_subjects(folder):
    faces = load(folder, CLEAN)
    assert len(faces.where(pose=["-22.50", 0], light="LEFT")) == 2
    assert list(faces.where(subject=1)) == [faces[1]]
    with pytest.raises(ff.InputError, match="light"):
        faces.where(lihgt="left")


def test_splits_are_by_person(heads):
    assert shuffled(heads.subjects, 4) == list(np.random.default_rng(4).permutation(heads.subjects))
    parts = folds(heads, 5)
    assert sorted(name for held, _ in parts for name in held.subjects) == heads.subjects
    assert all(sorted(held.subjects + rest.subjects) == heads.subjects for held, rest in parts)


def write_images(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (30, 30), len(name)).save(folder / name)


@pytest.mark.parametrize(
    "names",
    [
        ["sales/anna/1.png", "sales/ben/1.png", "it/cy/1.png"],
        ["sales/anna/1.png", "it/cy/1.png"],
        ["sales/team.png", "sales/anna/1.png", "sales/ben/1.png", "it/1.png"],
        ["sales/north/anna/1.png", "sales/north/ben/1.png", "it/1.png"],
    ],
)
def test_folders_that_may_be_groups_of_people_are_refused(tmp_path, names):
    write_images(tmp_path, *names)
    with pytest.raises(ff.InputError, match=r"would be of one person.*anna.1\.jpg.*--nested"):
        ff.load_faces(tmp_path)
    assert ff.load_faces(tmp_path, nested=True).subjects == ["it", "sales"]


def test_a_folder_and_a_file_that_differ_in_case_are_refused(tmp_path):
    write_images(tmp_path, "Anna/1.png", "anna.png")
    with pytest.raises(ff.FormatError, match="same person"):
        ff.load_faces(tmp_path, name_by_file=True)


@pytest.mark.parametrize("listed", [str, partial(normalize, "NFC"), partial(normalize, "NFD")])
def test_a_manifest_finds_accents_however_the_disk_spells_them(tmp_path, listed):
    home = tmp_path / normalize("NFD", "équipe")
    name = normalize("NFD", "Zoë/") + normalize("NFC", "été.png")
    write_images(home, name)
    faces = load(home, f"path,subject\n{listed(name)},{listed('Zoë')}", cropped=True)
    assert (faces[0].image.shape, faces.subjects) == ((30, 30), [normalize("NFC", "Zoë")])


def write_video(path, *people):
    """Twelve frames of these people side by side, drifting to the right."""
    path.parent.mkdir(exist_ok=True)
    picture = np.hstack([render_head(person, size=240)[0] for person in people])
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 25, picture.shape[::-1])
    for step in range(12):
        writer.write(cv2.cvtColor(np.roll(picture, step, 1), cv2.COLOR_GRAY2BGR))
    writer.release()


def test_a_video_gives_five_faces_and_a_bad_one_is_an_unusable_face(tmp_path, detector):
    write_video(tmp_path / "anna/clip.mp4", 0)
    write_video(tmp_path / "ben/clip.mp4", 1, 2)
    write_video(tmp_path / "cy/live.mov", 3)
    write_images(tmp_path, "cy/live.png")
    (tmp_path / "dev").mkdir()
    (tmp_path / "dev/clip.mp4").write_text("damaged")
    faces = ff.load_faces(tmp_path)
    people = faces.by_subject()
    assert [len(own) for own in people.values()] == [5, 1, 1, 1]
    assert len({face.fingerprint for face in people["anna"]}) == 5
    assert faces.skipped == (tmp_path / "cy/live.mov",)
    for name, kind in (("ben", ff.ManyFacesError), ("dev", ff.ImageError)):
        with pytest.raises(kind, match=rf"{name}.clip\.mp4"):
            people[name][0].region()


def test_videos_may_be_loose_or_in_a_manifest(tmp_path, detector):
    write_video(tmp_path / "anna.mp4", 0)
    assert ff.load_faces(tmp_path).subjects == ["anna"]
    faces = load(tmp_path, "path,subject,day\nanna.mp4,a,1\ngone.mp4,b,2")
    assert [(face.subject, face.labels["day"]) for face in faces] == [("a", "1")] * 5 + [("b", "2")]
