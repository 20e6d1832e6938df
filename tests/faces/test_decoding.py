import io
import sys

import numpy as np
import pillow_heif
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import fastface as ff

GREY = np.add.outer(np.arange(0, 120, 3), np.arange(0, 120, 4)).astype("u1")
PICTURE = Image.fromarray(GREY)


def encoded(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def seen(image, **options):
    return ff.Face.cropped(image, **options).image.astype(float)


@pytest.mark.parametrize(
    "image",
    [
        PICTURE,
        encoded(PICTURE.convert("P"), "GIF"),
        encoded(PICTURE.convert("RGB"), "JPEG", quality=98),
        encoded(PICTURE.convert("CMYK"), "JPEG", quality=98),
        encoded(PICTURE.convert("RGBA"), "WEBP", lossless=True),
        *(encoded(Image.fromarray(GREY.astype("u2") * 257), k) for k in ("PNG", "TIFF", "PPM")),
        encoded(Image.fromarray(GREY / np.float32(255)), "TIFF"),
        GREY / 255,
        GREY.astype("f4"),
        GREY.astype("i8"),
        GREY.astype(">u2") * 257,
        GREY[:, :, None],
        np.dstack([GREY] * 3),
        np.dstack([GREY / 255] * 3),
    ],
    ids=lambda image: type(image).__name__,
)
def test_every_form_of_an_image_reads_alike(image):
    assert_allclose(seen(image), GREY, atol=2)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_exif_rotation_is_applied(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    content = encoded(PICTURE.rotate(90, expand=True), kind, exif=exif)
    assert_allclose(seen(content), GREY, atol=4)
    assert_allclose(seen(Image.open(io.BytesIO(content))), GREY, atol=4)


def test_transparent_pixels_show_white():
    clear = np.dstack([GREY, GREY, GREY, np.where(GREY > 99, 0, 255).astype("u1")])
    for image in (clear, encoded(Image.fromarray(clear), "PNG")):
        assert_array_equal(seen(image), np.where(GREY > 99, 255, GREY))


def test_an_opencv_frame_has_a_route(rng):
    colour = rng.integers(0, 256, (20, 20, 3), dtype="u1")
    assert_array_equal(seen(colour[:, :, ::-1], bgr=True), seen(colour))
    assert_array_equal(ff.Face.cropped(colour[:, :, ::-1], bgr=True).rgb, colour)


def test_a_path_needs_no_extension_and_no_ascii(tmp_path):
    PICTURE.save(tmp_path / "Zoë 顔", "PNG")
    assert_array_equal(seen(tmp_path / "Zoë 顔"), GREY)


def test_heic_is_read_with_its_extra_and_names_it_without(monkeypatch):
    buffer = io.BytesIO()
    pillow_heif.from_pillow(PICTURE.convert("RGB")).save(buffer, quality=95)
    assert_allclose(seen(buffer.getvalue()), GREY, atol=4)
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ff.ImageError, match="heic extra"):
        seen(buffer.getvalue())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not an image"),
        (b"hello", "not an image"),
        (encoded(PICTURE, "JPEG")[:-60], "truncated"),
        (encoded(PICTURE, "EPS"), "EPS"),
        (b"P5 20000 20000 255 ", "limit"),
    ],
    ids=["empty", "text", "truncated", "eps", "huge"],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, cause):
    (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(ff.ImageError, match=f"bad.jpg.*{cause}"):
        seen(tmp_path / "bad.jpg")


def test_a_missing_file_is_also_the_built_in_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="gone") as raised:
        seen(tmp_path / "gone.jpg")
    assert isinstance(raised.value, ff.FastFaceError)


@pytest.mark.parametrize("image", [None, 3, np.ones(9), np.ones((0, 9)), GREY * np.nan])
def test_what_is_no_image_is_refused(image):
    with pytest.raises(ff.InputError, match="image"):
        seen(image)
