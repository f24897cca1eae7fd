"""Learning a detector with no boxes (Divvala, Farhadi & Guestrin, CVPR 2014)."""

import logging
import os
import tempfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import levan
from levan.checks import whole_number
from levan.dpm.detection.detector import Detector
from levan.errors import InputError, LevanError
from levan.files.writing import safe_name
from levan.parallel.threads import one_blas_thread, thread_count
from levan.report.run import PhraseRow, write_report
from levan.runs.folder import check_run_outputs
from levan.webly.outputs import assemble, describe_components, write_boxes
from levan.webly.pipeline import Pipeline
from levan.webly.recipe import Recipe
from levan.webly.similar import write_graph
from levan.webly.sources import IMAGES_PER_PHRASE, FolderSource, Photo, Source, find_phrase, photos_in

Folder = str | os.PathLike[str]
logger = logging.getLogger(__name__)

MAX_PHRASES = 250


def learn(
    concept: str,
    *,
    images: Folder | Source | None = None,
    background: Folder | Iterable[Folder | Photo] | None = None,
    out: Folder | None = None,
    exclude: str | Iterable[str] = (),
    max_phrases: int | None = None,
    images_per_phrase: int | None = None,
    parts: bool = True,
    random_state: int = 0,
    n_jobs: int | None = None,
    recipe: Recipe | None = None,
    overwrite: bool = False,
    **web_options: Any,
) -> Detector:
    """Learns a detector of `concept` from images that have no boxes.

    Parameters
    ----------
    images
        A folder with one subfolder of images a phrase, a flat folder, or a Source. By default the web is searched.
    background
        A folder or a list of photos that lack the concept. By default a generic pool is downloaded once.
    out
        The run folder. It gets CONCEPT.levan, report.html, boxes.json and graph.json. The same call resumes an
        interrupted run, and after a change redoes only what depends on it. By default nothing is kept.
    exclude
        Phrases to leave out.
    max_phrases, images_per_phrase
        The most superngrams to learn (250 from folders), and the most images to take of each phrase (200, or more
        from a folder with under six phrases).
    parts
        False gives roots alone, which are quicker and less accurate.
    random_state, n_jobs
        The same seed gives the same detector with any number of workers.
    recipe
        The method's own settings, for experiments.
    overwrite
        Lets the outputs replace files in `out` that no run wrote, or that were changed since.
    web_options
        The keywords of `levan.webly.gathering.WebSource`, such as `pos`, `phrases` and `search`.
    """
    if not isinstance(concept, str) or not concept.strip():
        raise InputError(f"the concept must be a word or a phrase, got {concept!r}")
    whole_number("random_state", random_state, 0, 2**32 - 1)
    for name, count, least in ("max_phrases", max_phrases, 1), ("images_per_phrase", images_per_phrase, 12):
        if count is not None:
            whole_number(name, count, least, 2000)
    thread_count(n_jobs)
    recipe = recipe or Recipe()
    recipe = recipe if parts else replace(recipe, training=replace(recipe.training, parts=0))

    with tempfile.TemporaryDirectory() as scratch, one_blas_thread():
        run = Path(scratch if out is None else out)
        if run.exists() and not run.is_dir():
            raise InputError(f"cannot keep the run in {run}: it is not a folder")
        model_name = f"{safe_name(concept)}.levan"
        outputs = {model_name: "detector", "boxes.json": "boxes", "graph.json": "graph", "report.html": "report"}
        check_run_outputs(run, outputs, overwrite=overwrite)
        negatives = None if background is None else _as_photos(background, images)
        if isinstance(images, str | os.PathLike):
            images = FolderSource(images, concept, background)
        source = _as_source(concept, images, run, max_phrases, images_per_phrase, web_options)
        typed = [exclude] if isinstance(exclude, str) else exclude
        excluded = [phrase for each in typed for phrase in find_phrase(each, source.phrases())]
        if negatives is None:
            from levan.webly.background import background_pool
            from levan.webly.gathering import WebSource

            names, search = [concept], web_options.get("search", "commons")
            if isinstance(source, WebSource):
                names, search = source.names, source.search
            negatives = background_pool(*names, search=search)

        pipeline = Pipeline(source, negatives, run / "stages", recipe, random_state, n_jobs)
        for phrase in excluded:
            pipeline.phrases[phrase].fate = "excluded"
        budget = max_phrases or int(getattr(source, "max_phrases", MAX_PHRASES))
        count = images_per_phrase or int(getattr(source, "images_per_phrase", IMAGES_PER_PHRASE))
        learned = pipeline.run(budget, count)

        rows, cards = list(pipeline.phrases.values()), describe_components(learned)
        notice = getattr(source, "notice", "")
        if learned:
            data = {
                "phrases": {row.name: row.images.kept for row in rows if row.fate == "learned" and row.images},
                "background": len(pipeline.background),
                "notice": notice,
            }
            settings = asdict(recipe) | {
                "max_phrases": budget,
                "images_per_phrase": count,
                "random_state": random_state,
            }
            provenance = {
                "method": "learned with no boxes",
                "levan": levan.__version__,
                "data": data,
                "settings": settings,
            }
            detector = Detector([assemble(concept, cards, learned, provenance)])
        if out is not None:
            if learned:
                detector.save(run / model_name, overwrite=overwrite)
                write_boxes(run / "boxes.json", concept, learned, overwrite)
            write_graph(run, rows, overwrite)
            write_report(run / "report.html", concept, rows, pipeline.superngrams, cards, notice, overwrite)
    if not learned:
        raise LevanError(
            f"nothing was learned: {_why_nothing(rows)}" + ("" if out is None else f"; see {run / 'report.html'}")
        )
    logger.info("Components learned, each with its mirror image: %d", len(cards))
    return detector


def _as_photos(background: Folder | Iterable[Folder | Photo], images: object) -> list[Photo]:
    if isinstance(background, str | os.PathLike):
        return photos_in(background, images)
    items = list(background) if isinstance(background, Iterable) else [background]
    if not all(isinstance(item, str | os.PathLike | Photo) for item in items):
        raise InputError("background must be a folder or a list of image files")
    return [item if isinstance(item, Photo) else Photo(Path(item)) for item in items]


def _as_source(
    concept: str,
    images: Source | None,
    run: Path,
    budget: int | None,
    count: int | None,
    options: dict[str, Any],
) -> Source:
    if images is None:
        from levan.webly.gathering import WebSource

        return WebSource(concept, run / "downloads", max_phrases=budget, images_per_phrase=count, **options)
    if not hasattr(images, "thumbnails"):
        raise InputError(f"images must be a folder or a Source, got {type(images).__name__}")
    if options:
        from levan.webly.gathering import narrowed

        return narrowed(images, **options)
    return images


def _why_nothing(rows: list[PhraseRow]) -> str:
    fates = ", ".join(f"{count} {fate}" for fate, count in Counter(row.fate for row in rows).items())
    example = next((f" ({row.name}: {row.detail})" for row in rows if row.detail), "")
    return f"of the phrases, {fates}{example}" if rows else "there are no phrases"
