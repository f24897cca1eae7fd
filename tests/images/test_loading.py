import io
import os
import struct

import numpy as np
import pytest
from forms import encoded, on_its_side, png
from PIL import Image, ImageOps

from levan.errors import InputError
from levan.images import loading
from levan.images.listing import list_images
from levan.images.loading import image_size, load_image, load_picture


@pytest.fixture
def clean():
    coarse = np.random.default_rng(0).integers(0, 256, (3, 4, 3), np.uint8)
    return np.array(Image.fromarray(coarse).resize((64, 48), Image.Resampling.BILINEAR))


def distance(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("form", ["PNG", "BMP", "TIFF", "PPM", "WEBP"])
@pytest.mark.parametrize("name", ["Фото 1.JPG", "image.aspx", "no extension"])
def test_the_content_decides_the_format(tmp_path, clean, form, name):
    (tmp_path / name).write_bytes(encoded(clean, form, lossless=True))
    pixels = load_image(tmp_path / name)
    assert np.array_equal(pixels, clean) and pixels.dtype == np.uint8 and pixels.flags.c_contiguous


@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_rotated_photos_come_upright(clean, form, orientation, monkeypatch):
    monkeypatch.setattr(loading, "_STRIP_PIXELS", 1100)  # several strips, and a short last one
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encoded(clean, form, exif=exif)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    assert image_size(data) == upright.size == ((48, 64) if orientation > 4 else (64, 48))
    assert np.array_equal(load_image(data), upright)
    assert np.array_equal(load_image(Image.open(io.BytesIO(data))), upright)
    assert np.array_equal(load_image(upright), upright)
    assert distance(load_image(data, 32), load_image(upright, 32)) < 6


@pytest.mark.filterwarnings("ignore")
def test_damaged_metadata_does_not_cost_the_picture(clean):
    assert distance(load_image(encoded(clean, "JPEG", exif=b"Exif\0\0\xff\xfe nonsense")), clean) < 6


def test_colour_modes_give_their_clean_equivalent(clean):
    picture, grey = Image.fromarray(clean), clean[..., 0]
    assert distance(load_image(encoded(picture.convert("CMYK"), "JPEG", quality=95)), clean) < 3
    assert distance(load_image(encoded(picture.quantize())), clean) < 6
    frames = encoded(picture, "GIF", save_all=True, append_images=[ImageOps.invert(picture)])
    assert distance(load_image(frames), clean) < 6
    deep = grey.astype(np.uint16) * 257
    black_is_zero, white_is_zero = (struct.pack("<HHII", 0x0106, 3, 1, value) for value in (1, 0))
    scan = encoded(~deep, "TIFF").replace(black_is_zero, white_is_zero)
    for data in (encoded(grey), encoded(deep), encoded(deep, "PPM"), encoded(grey / np.float32(255), "TIFF"), scan):
        assert np.array_equal(load_image(data), np.dstack([grey] * 3))


def test_deep_grey_is_read_only_on_a_known_scale(clean):
    deep = clean[..., 0].astype(np.int32) * 257
    deep[:5], clean[:5] = 7, 255
    assert np.array_equal(load_image(encoded(deep.astype(np.uint16), transparency=7))[..., 1], clean[..., 0])
    assert np.array_equal(load_image(Image.fromarray(deep))[5:, :, 1], clean[5:, :, 0])
    for values in deep << 8, -deep:
        with pytest.raises(InputError, match="no known scale"):
            load_image(encoded(values, "TIFF"))


@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_fewer_than_16_bits_give_the_8_bit_picture(clean, bits):
    clean[0, :2] = [[0] * 3, [255] * 3]
    deep = clean.astype(np.uint16) << bits - 8
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in deep)
    for source in deep, png(*clean.shape[1::-1], rows, depth=16):
        assert np.array_equal(load_image(source), clean)
    assert np.array_equal(load_image(encoded(deep[..., 0]))[..., 0], clean[..., 0])


def test_a_narrow_band_of_values_is_stretched_despite_a_stuck_pixel():
    grey = np.random.default_rng(0).integers(0, 256, (100, 100))
    thermal = (7000 + 3 * grey).astype(np.uint16)
    assert np.array_equal(load_image(encoded(thermal))[..., 0], grey)
    thermal[0, 0] = 16383
    assert len(np.unique(load_image(thermal))) > 120


def test_a_large_image_shrinks_alike_in_every_form():
    pixels = np.random.default_rng(0).integers(0, 256, (301, 403, 3), np.uint8)
    small = load_image(pixels, 50)
    assert small.shape == (37, 50, 3) and np.array_equal(load_image(encoded(pixels), 50), small)


def test_a_picture_is_a_copy_that_will_not_be_turned_again(clean):
    given = Image.open(io.BytesIO(on_its_side(Image.fromarray(clean), "PNG")))
    assert np.array_equal(load_image(load_picture(given)), clean)
    assert load_picture(upright := Image.fromarray(clean)) is not upright


def test_transparent_pixels_lie_on_white(clean):
    rgba = np.dstack([clean, np.full(clean.shape[:2], 255, np.uint8)])
    rgba[:10, :, 3] = 0
    clean[:10] = 255
    assert np.array_equal(load_image(rgba), clean) and np.array_equal(load_image(encoded(rgba)), clean)


def test_arrays_of_any_layout_and_depth(clean):
    assert load_image(clean) is clean
    layouts = [np.asfortranarray(clean), clean[::-1].copy()[::-1], clean.repeat(2, axis=1)[:, ::2]]
    for array in [*layouts, clean / 255, (clean / 255).astype(np.float16), (clean.astype(int) * 257).astype(">u2")]:
        assert np.array_equal(load_image(array), clean) and load_image(array).flags.c_contiguous
    assert np.array_equal(load_image(clean[..., :1]), clean[..., [0, 0, 0]])


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.full((4, 4, 3), 200.0), "0..1"),
        (np.full((4, 4), np.nan), "0..1"),
        (np.zeros((4, 4, 3), np.int64), "int64"),
        (np.zeros((3, 8, 8), np.uint8), r"\(3, 8, 8\)"),
        (np.zeros(5, np.uint8), "shape"),
        (np.zeros((0, 4, 3), np.uint8), "4x0"),
        ([[1, 2]], "list"),
    ],
)
def test_unusable_arrays_are_refused(source, cause):
    with pytest.raises(InputError, match=cause):
        load_image(source)


def test_bad_files_are_named_with_the_cause(tmp_path, clean):
    whole = encoded(clean, "JPEG")
    for name, data in {"empty": b"", "page": b"<html>", "cut": whole[: len(whole) - 200]}.items():
        (tmp_path / name).write_bytes(data)
    for name, cause in {"empty": "is empty", "page": "not an image", "cut": "truncated", "absent": "No such"}.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            load_image(tmp_path / name)


@pytest.mark.parametrize("form", ["PNG", "WEBP", "GIF", "TIFF", "BMP"])
def test_a_cut_off_file_is_said_to_be(clean, form):
    whole = encoded(clean, form)
    with pytest.raises(InputError, match="cut off"):
        load_image(whole[: 2 * len(whole) // 3])


def test_max_side_only_shrinks_and_leaves_the_source_alone(clean):
    large = Image.fromarray(clean).resize((643, 481))
    data = encoded(large, "JPEG", quality=95)
    assert distance(load_image(data, 100), np.asarray(large.resize((100, 75)))) < 2
    opened = Image.open(io.BytesIO(data))
    assert load_image(opened, 100).shape == (75, 100, 3) and opened.size == (643, 481)
    assert load_image(clean, 1000) is clean


def test_listing_skips_litter_and_survives_a_loop(tmp_path):
    for name in ["b.JPG", "a.aspx", "a.xml", ".DS_Store", "._b.JPG", "Thumbs.db", "sub/c", "__MACOSX/b.JPG"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "sub" / "up").symlink_to(tmp_path)
    assert list_images(tmp_path) == [tmp_path / name for name in ("a.aspx", "b.JPG", "sub/c")]
    assert len(list_images(tmp_path, recursive=False)) == 2
    with pytest.raises(InputError, match="absent"):
        list_images(tmp_path / "absent")


def test_a_broken_link_is_a_bad_image_and_a_closed_folder_is_skipped(tmp_path, monkeypatch, caplog):
    (tmp_path / "closed").mkdir()
    (tmp_path / "link.jpg").symlink_to("gone.jpg")

    def scandir(path, real=os.scandir):
        if path.name == "closed":  # as root, which tests may be, nothing is closed
            raise PermissionError(13, "Permission denied")
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    assert list_images(tmp_path) == [tmp_path / "link.jpg"] and "closed: Permission denied" in caplog.text
