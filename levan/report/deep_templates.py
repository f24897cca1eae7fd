"""A deep model's filter as a picture: what it expects inside a window and around it, and which shapes it prefers."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from levan.arrays import Floats
from levan.dpm.model import Component
from levan.features.deep.channels import BINS, MAP_CHANNELS, OBJECT_CHANNEL, REGIONS, channel_values, shape_features

PANEL, GAP, LINE = 192, 14, 18  # pixels
_FOR, _AGAINST = np.array([214, 69, 32]), np.array([33, 102, 172])
_SIDES = np.geomspace(1, 32, PANEL // 4)  # of windows, in cells


def deep_picture(component: Component) -> Image.Image:
    """Three panels, in which red raises a window's score and blue lowers it.

    They show what the object earns in each bin of the window and of the ring around it; the same for each region of the
    object, less that mean; and what the window's width and height earn.
    """
    certain = channel_values(np.eye(1 + REGIONS**2, dtype=np.float32))  # of the background, and then of each region
    earned = component.root[..., : certain.shape[1]] @ (certain[1:] - certain[0]).T
    on_average = earned.mean(axis=2)
    by_region = earned - on_average[..., None]
    regions, side = Image.new("RGB", (PANEL, PANEL), "white"), PANEL // REGIONS
    for region in range(OBJECT_CHANNEL):
        picture = _window(by_region[..., region], np.abs(by_region).max(), side - BINS)
        regions.paste(picture, (region % REGIONS * side + BINS // 2, region // REGIONS * side + BINS // 2))
    shapes = shape_features(_SIDES[None], _SIDES[:, None]) @ component.root[..., MAP_CHANNELS:].sum(axis=(0, 1))
    shapes -= np.median(shapes)
    panels = {
        "the object, in and around the box": _window(on_average, np.abs(on_average).max(), PANEL),
        "where each region of it belongs": regions,
        "box shapes: wider right, taller down": _heat_map(shapes, shapes.max(), PANEL),
    }
    sheet = Image.new("RGB", (len(panels) * (PANEL + GAP) - GAP, PANEL + LINE), "white")
    for index, (caption, panel) in enumerate(panels.items()):
        sheet.paste(panel, (index * (PANEL + GAP), 0))
        ImageDraw.Draw(sheet).text((index * (PANEL + GAP), PANEL + 3), caption, "#444", ImageFont.load_default(11))
    return sheet


def _window(values: Floats, largest: float, side: int) -> Image.Image:
    """A value for each bin, with the outline of the window."""
    picture, ring = _heat_map(values, largest, side), side // BINS
    ImageDraw.Draw(picture).rectangle((ring, ring, side - ring - 1, side - ring - 1), outline="black")
    return picture


def _heat_map(values: Floats, largest: float, side: int) -> Image.Image:
    shares = (values / (largest or 1)).clip(-1, 1)[..., None]
    colours = 245 + np.abs(shares) * (np.where(shares > 0, _FOR, _AGAINST) - 245)
    return Image.fromarray(colours.astype(np.uint8)).resize((side, side), Image.Resampling.NEAREST)
