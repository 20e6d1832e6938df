"""The manual's examples run, on rendered heads, and its links and names exist."""

import re
import runpy
import shlex
import shutil
from itertools import repeat
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import fastface as ff
from fastface.datasets.synthetic import render_head

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("src/**/*.md")])
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.M | re.S)
WITH_EXAMPLES = [page for page in PAGES if "```python" in page.read_text("utf-8")]


def photo(person, shot):
    return render_head(person, shot=shot, size=320)[0]


@pytest.fixture(scope="module")
def files(manifest, tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    shutil.copytree(manifest.parent, folder / "heads")
    for person, name in enumerate(["anna", "ben", "carla", "dev", "eva", "finn"]):
        for shot, place in enumerate(["staff/{}/1", "site/{}/1", "site/{}/2", "site/{}/3"]):
            path = folder / f"{place.format(name)}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(photo(person, shot)).save(path)
    Image.fromarray(photo(0, 9)).save(folder / "visitor.jpg")
    return folder


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run(page, files, tmp_path, monkeypatch, request, cli):
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    if "visitor.jpg" in text:
        request.getfixturevalue("detector")
    if "get_client" in text:
        request.getfixturevalue("dask_client")
    for language, code in BLOCK.findall(text):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        for line in re.findall(r"^fastface (.*)", code, re.M):
            status, _, errors = cli(*shlex.split(line, comments=True))
            assert (status, errors) == (0, ""), line
    if "get_client" in text:
        matcher, faces = ff.Supervector.pretrained(), names["faces"]
        local = matcher.score_matrix(map(matcher.enroll, faces.where(pose=0)), faces.where(pose=30))
        np.testing.assert_allclose(names["scores"], local, atol=1e-5)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_has_every_public_name():
    words = set(re.findall(r"\w+", (ROOT / "docs/api.md").read_text("utf-8")))
    assert {*ff.__all__, *ff.metrics.__all__} <= words


def test_the_camera_example_decides_on_the_median_and_gives_up(detector, tmp_path):
    camera = runpy.run_path(str(ROOT / "examples/camera.py"))
    anna, ben = (cv2.cvtColor(photo(person, 1), cv2.COLOR_GRAY2BGR) for person in (0, 1))
    with ff.Gallery.create(tmp_path / "desk.db") as gallery:
        gallery.enroll("anna", ff.Face.detect(photo(0, 0)))
        scores = [gallery.score("anna", ff.Face.detect(frame)) for frame in (anna, ben)]
        gallery.set_threshold(np.mean(scores))
        assert camera["admit"](gallery, "anna", iter([0 * anna, ben, *[anna] * 6]))
        frames = iter([anna, *[ben] * 6] * 3 + [anna] * 7)
        assert not camera["admit"](gallery, "anna", frames)
        assert len(list(frames)) == 7
        assert not camera["admit"](gallery, "anna", repeat(anna[:32, :32]))
    assert camera["main"](tmp_path / "desk.db", "anna", str(tmp_path / "none.avi")) == 2
