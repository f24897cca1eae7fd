"""`levan demo`: learn a detector with no boxes, no network and no data, and try it."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from levan.app.options import Jobs, Overwrite
from levan.errors import LevanError

CONCEPT = "head"
N_EXAMPLES, N_BACKGROUND, N_NEW = 40, 40, 8


def command(
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="Where to write.")] = Path("levan-demo"),
    overwrite: Overwrite = False,
    jobs: Jobs = None,
) -> None:
    """Learn a detector from pictures with no boxes, and find the object in new ones."""
    from levan.app.composing import Composer
    from levan.datasets.precision import match_boxes
    from levan.files.outputs import check_outputs
    from levan.images.saving import save_picture
    from levan.learning import learn

    counts = {"examples": N_EXAMPLES, "background": N_BACKGROUND, "new": N_NEW, "found": N_NEW}
    pictures = [out / folder / f"{index:02}.jpg" for folder, count in counts.items() for index in range(count)]
    check_outputs(dict.fromkeys(pictures, "drawing"), overwrite=overwrite)
    save_drawing = partial(save_picture, overwrite=overwrite)
    composer = Composer(seed=0)
    for index in range(N_EXAMPLES):
        save_drawing(composer.with_object((220, 240), 0.6, 0.85)[0], out / "examples" / f"{index:02}.jpg")
    for index in range(N_BACKGROUND):
        save_drawing(composer.background((320, 240)), out / "background" / f"{index:02}.jpg")
    print(
        f"Composed {N_EXAMPLES} pictures with a head and {N_BACKGROUND} without. They are not real photos: the head is"
    )
    print("cut from matplotlib's sample portrait and pasted on scikit-learn's sample scenes.")
    print("Learning from them, with no boxes...", flush=True)
    run = out / "run"
    detector = learn(
        CONCEPT, images=out / "examples", background=out / "background", out=run, n_jobs=jobs, overwrite=overwrite
    )

    hits = false_alarms = 0
    for index in range(N_NEW):
        picture, box = composer.with_object((560, 400), 0.3, 0.6)
        path = out / "new" / f"{index:02}.jpg"
        save_drawing(picture, path)
        found = detector.detect(path, n_jobs=jobs)
        save_drawing(found.plot(), out / "found" / path.name)
        right, _ = match_boxes(found.boxes, [box])
        hits, false_alarms = hits + int(right.sum()), false_alarms + int((~right).sum())
    print(f"Found the head in {hits} of {N_NEW} new pictures, with {false_alarms} false detections.")
    print(f"The drawn results are in {out / 'found'}, and what was learned is in {run / 'report.html'}.")
    print("To run the detector again:")
    print(f"    levan detect {run / f'{CONCEPT}.levan'} {out / 'new'}")
    if 2 * hits < N_NEW:
        raise LevanError("the detector missed most of the heads, which a working installation does not")
