"""One picture in the many forms that people bring, none of which changes a pixel, and files that are no picture."""

import io
import struct
import zlib
from itertools import cycle

import numpy as np
from PIL import Image, ImageOps


def encoded(image, form="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, form, **options)
    return file.getvalue()


def png(width, height, rows=b"", depth=8):
    """An RGB PNG, as Pillow would not write it."""
    chunks = b"IHDR" + struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, 0), b"IDAT" + zlib.compress(rows), b"IEND"
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def on_its_side(picture, form):
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(picture.transpose(Image.Transpose.ROTATE_90), form, exif=exif, lossless=True)


def animated(picture, form):
    return encoded(picture, form, save_all=True, append_images=[ImageOps.invert(picture)], lossless=True)


def sixteen_bits(picture):
    rows = b"".join(b"\0" + row.repeat(2).tobytes() for row in np.asarray(picture))
    return png(*picture.size, rows, depth=16)


# By the end of the file's name.
FORMS = {
    " Turned.PNG": lambda picture: on_its_side(picture, "PNG"),
    " 回転.webp": lambda picture: on_its_side(picture, "WEBP"),
    " скан.tif": lambda picture: on_its_side(picture.convert("RGBA"), "TIFF"),
    " print.TIFF": lambda picture: encoded(picture.convert("CMYK"), "TIFF"),
    " 16 bits.png": sixteen_bits,
    " moving.gif": lambda picture: animated(picture, "WEBP"),
    " صورة.jpg": lambda picture: animated(picture, "PNG"),
    " no extension": lambda picture: encoded(picture, "BMP"),
}
NOISE = encoded(np.random.default_rng(0).integers(0, 256, (90, 120, 3), np.uint8), "JPEG")
BAD = {"zero bytes.jpg": b"", "zz cut.jpg": NOISE[:3000], "zz page.png": b"<html>", "zz vast.png": png(12000, 12000)}
LITTER = ".DS_Store", "._00.jpg", "Thumbs.db", "desktop.ini", "__MACOSX/00.jpg", "$RECYCLE.BIN/00.jpg"


def save_in_forms(pictures, folder, bad=True):
    """Saves each picture in the next form, among litter and bad files. Their names keep their order."""
    paths = []
    for name in LITTER:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(NOISE)
    for name, data in BAD.items() if bad else ():
        (folder / name).write_bytes(data)
    for index, (picture, (ending, encode)) in enumerate(zip(pictures, cycle(FORMS.items()))):
        paths.append(folder / f"{index:02}{ending}")
        paths[-1].write_bytes(encode(picture))
    return paths


def lists_the_bad_files(log):
    """Whether a command's log ends with each bad file, once."""
    ending = log.splitlines()[-len(BAD) :]
    return all(log.count(name) == 1 and any("skipped" in line and name in line for line in ending) for name in BAD)
