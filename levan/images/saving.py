"""Pictures as outputs, with the comment by which a later run tells them from photos."""

from pathlib import Path

from PIL import Image, PngImagePlugin

from levan.files.outputs import MARKS, open_output


def save_picture(picture: Image.Image, path: Path, kind: str = "drawing", *, overwrite: bool = False) -> None:
    """Writes a PNG if `path` is named like one, and otherwise a JPEG."""
    with open_output(path, kind, overwrite=overwrite) as file:
        if path.suffix.lower() == ".png":
            (notes := PngImagePlugin.PngInfo()).add_text("Comment", MARKS[kind])
            picture.save(file, "PNG", pnginfo=notes, compress_level=2, icc_profile=None)
        else:
            picture.save(file, "JPEG", quality=92, subsampling=0, comment=MARKS[kind])
