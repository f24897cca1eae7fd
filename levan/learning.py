"""`learn` and `relearn`: a run of `levan.webly` from its arguments to the files in its folder, the report included."""

import logging
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import levan
from levan.checks import whole_number
from levan.datasets.samples import Sample
from levan.dpm.detection.detector import Detector
from levan.errors import InputError, LevanError
from levan.files.outputs import open_output, write_output
from levan.parallel.threads import one_blas_thread, thread_count
from levan.report.run import report_page
from levan.report.verdict import sentences
from levan.runs.store import Store
from levan.webly.deep.stages import DeepStages
from levan.webly.hog.stages import HogStages
from levan.webly.recipe import Recipe
from levan.webly.run import folder as run_folder
from levan.webly.run.arguments import recorded, replayed
from levan.webly.run.corrections import DROP_PHRASE, boxed_photos, merged, read_corrections, write_corrections
from levan.webly.run.exports import boxes_text, graph_text
from levan.webly.run.inputs import Background, Folder, open_inputs
from levan.webly.run.pipeline import STAGE_VERSIONS, Outcome, Pipeline
from levan.webly.run.results import LEARNED, PhraseResult, RunResult
from levan.webly.similar import FILE_NAME as GRAPH
from levan.webly.sources import Source, find_phrase
from levan.webly.stages import Context, Stages

logger = logging.getLogger(__name__)


def learn(
    concept: str,
    *,
    images: Folder | Source | None = None,
    background: Background | None = None,
    out: Folder | None = None,
    features: str = "hog",
    boxes: Folder | Iterable[Folder | Sample] = (),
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
    """Learns a detector of `concept` from images that have no boxes, and logs a verdict on it.

    Parameters
    ----------
    images
        A folder with one subfolder of images a phrase, a flat folder, or a Source. By default the web is searched.
    background
        Photos that lack the concept: a folder, or a list of folders and photos. By default generic ones are used.
    out
        The run folder. It gets CONCEPT.levan, report.html, boxes.json, graph.json and run.json, and its corrections are
        applied. The same call resumes an interrupted run, and after a change redoes only what depends on it. By
        default nothing is kept.
    features
        "hog", or "deep" for those of a small pretrained network.
    boxes
        Boxed photos to learn from as well: a data set, or a list of data sets and samples. They join the corrections.
    exclude
        Phrases to leave out.
    max_phrases, images_per_phrase
        The most superngrams to learn (250 from folders), and the most images to take of each phrase (200, or more
        from a folder with under six phrases).
    parts
        False gives HOG roots alone, which are quicker and less accurate.
    random_state, n_jobs
        The same seed gives the same detector with any number of workers.
    recipe
        The method's own settings, for experiments.
    overwrite
        Lets the outputs replace files in `out` that no run wrote, or that were changed since.
    web_options
        The keywords of `levan.webly.gathering.WebSource`, such as `pos`, `phrases` and `search`.
    """
    _check(concept, max_phrases, images_per_phrase, random_state, n_jobs)
    make_stages = _stages_of(features)
    exclude = [exclude] if isinstance(exclude, str) else list(exclude)
    if isinstance(background, Iterable) and not isinstance(background, str):
        background = list(background)
    arguments: dict[str, Any] = {"images": images, "background": background, "features": features, "exclude": exclude}
    arguments |= {"max_phrases": max_phrases, "images_per_phrase": images_per_phrase, "random_state": random_state}
    arguments |= {"parts": parts, "recipe": recipe, **web_options}
    recipe = recipe or Recipe()
    recipe = recipe if parts else replace(recipe, training=replace(recipe.training, parts=0))

    with tempfile.TemporaryDirectory() as scratch, one_blas_thread():
        folder = Path(scratch if out is None else out)
        added = boxed_photos(boxes, concept, folder)
        corrections = merged(read_corrections(folder), added)
        earlier = run_folder.claim(folder, concept, [path for each in corrections for path in each.photos], overwrite)
        inputs = open_inputs(concept, images, background, folder, features, max_phrases, images_per_phrase, web_options)
        excluded = [phrase for typed in exclude for phrase in find_phrase(typed, inputs.source.phrases())]

        store = Store(folder / run_folder.STAGES, STAGE_VERSIONS)
        context = Context(concept, store, inputs.background, recipe, random_state, n_jobs)
        pipeline = Pipeline(inputs.source, context, make_stages)
        pipeline.drop(excluded, "excluded")
        dropped = {each.phrase for each in corrections if each.kind == DROP_PHRASE}
        pipeline.drop(dropped & pipeline.phrases.keys(), "excluded", "by a correction")
        outcome = pipeline.run(inputs.max_phrases, inputs.images_per_phrase, corrections)

        phrases = list(pipeline.phrases.values())
        result = RunResult(concept, features, phrases=phrases, superngrams=pipeline.superngrams, notice=inputs.notice)
        if outcome is None:
            report = "" if out is None else f"; see {_save_failure(folder, result, arguments, earlier, overwrite)}"
            raise LevanError(f"nothing was learned: {_why_nothing(phrases)}{report}")
        limits = {"max_phrases": inputs.max_phrases, "images_per_phrase": inputs.images_per_phrase}
        detector = _detector(result, outcome, asdict(recipe) | limits | {"random_state": random_state})
        if out is not None:
            result = replace(result, verdict=outcome.verdict, examples=list(outcome.examples))
            result.part_examples.extend(example for part in outcome.parts for example in part.examples)
            _save(folder, _after(earlier, result), detector, outcome, arguments, overwrite)
            if added:
                write_corrections(folder, merged(read_corrections(folder), added))
    # A detector that is no use must not look like a success, even where only warnings are shown.
    level = logging.WARNING if outcome.verdict.grade == "poor" else logging.INFO
    logger.log(level, "%s", "\n  ".join([*sentences(outcome.verdict), *outcome.verdict.advice]))
    return detector


def relearn(run: Folder, *, n_jobs: int | None = None, overwrite: bool = False) -> Detector:
    """Repeats the call of `learn` that made the run in this folder, with its corrections as they are now."""
    folder = Path(run)
    arguments = replayed(folder)
    return learn(run_folder.read_run(folder).concept, out=folder, n_jobs=n_jobs, overwrite=overwrite, **arguments)


def _check(concept: str, max_phrases: int | None, images_per_phrase: int | None, seed: int, n_jobs: int | None) -> None:
    if not isinstance(concept, str) or not concept.strip():
        raise InputError(f"the concept must be a word or a phrase, got {concept!r}")
    whole_number("random_state", seed, 0, 2**32 - 1)
    for name, count, least in ("max_phrases", max_phrases, 1), ("images_per_phrase", images_per_phrase, 12):
        if count is not None:
            whole_number(name, count, least, 2000)
    thread_count(n_jobs)


def _stages_of(features: str) -> Callable[[Context], Stages]:
    if features not in ("hog", "deep"):
        raise InputError(f'features must be "hog" or "deep", got {features!r}')
    return HogStages if features == "hog" else DeepStages


def _detector(result: RunResult, outcome: Outcome, settings: dict[str, Any]) -> Detector:
    """The model under the concept's name, with a record of what it was learned from."""
    counts = {each.name: each.images.kept for each in result.phrases if each.fate == LEARNED and each.images}
    data = {"phrases": counts, "background": outcome.n_background, "notice": result.notice}
    provenance = {"method": run_folder.METHOD, "levan": levan.__version__, "data": data, "settings": settings}
    whole = replace(outcome.model, label=result.concept, provenance=provenance)
    return Detector([whole, *(part.model for part in outcome.parts)])


def _after(earlier: RunResult | None, result: RunResult) -> RunResult:
    """The result with the last verdict that differed from its own."""
    if earlier is None or earlier.verdict is None or result.verdict is None:
        return result
    is_same = sentences(earlier.verdict) == sentences(result.verdict)
    return replace(result, earlier_verdict=earlier.earlier_verdict if is_same else earlier.verdict)


def _save(
    folder: Path, result: RunResult, detector: Detector, outcome: Outcome, arguments: dict[str, Any], overwrite: bool
) -> None:
    """Writes all of the outputs, or none if one of them cannot be made."""
    model_path = run_folder.detector_path(folder, result.concept)
    result = replace(result, detector=model_path)
    texts = {
        run_folder.RESULTS: run_folder.results_text(folder, result, recorded(folder, arguments)),
        run_folder.BOXES: boxes_text(folder, result, outcome.masks),
        GRAPH: graph_text(result),
        run_folder.REPORT: report_page(result, outcome.templates),
    }
    with ExitStack() as outputs:
        for name, text in texts.items():
            file = outputs.enter_context(open_output(folder / name, run_folder.KINDS[name], overwrite=overwrite))
            file.write(text.encode(errors="replace"))
            file.flush()
        detector.save(model_path, overwrite=overwrite)


def _save_failure(
    folder: Path, result: RunResult, arguments: dict[str, Any], earlier: RunResult | None, overwrite: bool
) -> Path:
    """Writes the report of a run that learned nothing, apart from the files of any good run. Gives its path."""
    texts = {run_folder.REPORT: report_page(result)}
    if earlier:
        folder = folder / run_folder.STAGES
    else:
        texts[GRAPH] = graph_text(result)
        texts[run_folder.RESULTS] = run_folder.results_text(folder, result, recorded(folder, arguments))
    for name, text in texts.items():
        write_output(folder / name, run_folder.KINDS[name], text.encode(errors="replace"), overwrite=overwrite)
    return folder / run_folder.REPORT


def _why_nothing(phrases: Sequence[PhraseResult]) -> str:
    fates = ", ".join(f"{count} {fate}" for fate, count in Counter(each.fate for each in phrases).items())
    example = next((f" ({each.name}: {each.detail})" for each in phrases if each.detail), "")
    return f"of the phrases, {fates}{example}" if phrases else "there are no phrases"
