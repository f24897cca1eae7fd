"""Parts that have a name, such as "horse head", reported within the detection of their whole (LEVAN, section 5)."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from levan.dpm.detection.detections import Detections, NamedPart
from levan.images.boxes import areas, intersections

MIN_INSIDE = 0.6  # the share of a part's area that must lie in its whole's box
MAX_SHARE = 0.5  # of the whole's area


def with_named_parts(wholes: Detections, parts: Detections, whole_of: Mapping[str, str]) -> Detections:
    """Gives each part to the best detection that holds it and has the label `whole_of` names. Others are dropped."""
    part_areas = areas(parts.boxes)[:, None]
    holds = intersections(parts.boxes, wholes.boxes) >= MIN_INSIDE * part_areas
    holds &= part_areas <= MAX_SHARE * areas(wholes.boxes)
    named = wholes.named_parts.copy()
    for label, box, score, holders in zip(parts.labels.tolist(), parts.boxes, parts.scores, holds, strict=True):
        for best in np.flatnonzero(holders & (wholes.labels == whole_of[label]))[:1]:
            named[best] += (NamedPart(label, tuple(box.tolist()), float(score)),)
    return replace(wholes, named_parts=named)
