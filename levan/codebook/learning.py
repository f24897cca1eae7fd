"""From words and their images to a codebook, in stages that a run's folder keeps."""

import logging
import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from levan.codebook.matching import QuantisedLinear
from levan.codebook.model import Codebook, check_size
from levan.codebook.pool import open_pool, pool_shares, seeded
from levan.codebook.words import ConceptSettings, WordConcepts, fit_projection, learn_word
from levan.errors import InputError, LevanError
from levan.files.hashing import file_digest
from levan.images.loading import ImageLike, portable
from levan.parallel.cluster import active_cluster
from levan.parallel.threads import one_blas_thread, thread_count
from levan.parallel.workers import Failure, run_tasks, worker_count
from levan.runs.progress import track
from levan.runs.store import Store, digest

logger = logging.getLogger(__name__)

STAGE_VERSIONS = {"pool": 1, "projection": 1, "words": 1}
IMAGES_FOR_PROCESSES = 200  # fewer are done before worker processes have started


def learn_codebook(
    images: Mapping[str, Sequence[ImageLike]],
    settings: ConceptSettings,
    *,
    max_images: int,
    known: Codebook | None,
    folder: str | os.PathLike[str] | None,
    n_jobs: int | None,
) -> Codebook:
    """`known`, followed by the words that it lacks. The images of its own words serve only as negatives."""
    new = [word for word in images if not known or word not in known.words]
    if not new and known:
        raise InputError("the codebook has all of these words already")
    if len(images) < 2:
        cause = f"a word is learned against other words, but there are images of {len(images)}"
        raise InputError(cause + ("; give some images of words that the codebook has too" if known else ""))
    check_size(len(new) + len(known.words if known else ()), settings.n_clusters)
    if cut := sum(len(group) > max_images for group in images.values()):
        logger.info("%d words have over %d images, and only their first are used", cut, max_images)
    chosen = {word: _sample(word, group, max_images, settings.seed) for word, group in images.items()}
    with ExitStack() as stack:
        if folder is None:
            # Other machines see this one's working directory more often than its temporary folder.
            home = Path.cwd() if active_cluster() else None
            folder = stack.enter_context(TemporaryDirectory(prefix="levan-", dir=home, ignore_cleanup_errors=True))
        store = Store(Path(folder).absolute() / "stages", STAGE_VERSIONS)
        projection, results = _run(chosen, new, settings, known.projection if known else None, store, n_jobs)
        shutil.rmtree(store.folder / "pool", ignore_errors=True)  # large, and needed only to resume

    for word, result in results.items():
        for cause in result.skipped:
            logger.warning("skipped: %s", cause)
        if not result.classifier:
            logger.warning("left out %s: none of its images can be read", word)
    kept = {word: result for word, result in results.items() if result.classifier}
    if not kept:
        raise InputError(f"no image of {new[0]} can be read")
    learned = Codebook(
        tuple(kept),
        QuantisedLinear.stacked([result.classifier for result in kept.values() if result.classifier]),
        projection,
        np.array([result.centres for result in kept.values()]),
        tuple(result.counts | asdict(settings) for result in kept.values()),
    )
    return known.joined(learned) if known else learned


def _run(
    images: Mapping[str, Sequence[ImageLike]],
    new: Sequence[str],
    settings: ConceptSettings,
    projection: QuantisedLinear | None,
    store: Store,
    n_jobs: int | None,
) -> tuple[QuantisedLinear, dict[str, WordConcepts]]:
    sizes, places = np.array([len(group) for group in images.values()]), {word: i for i, word in enumerate(images)}
    shares = dict(
        zip(images, pool_shares(sizes, [word in new for word in images], settings.negative_ratio), strict=True)
    )
    contents = {word: list(map(_identity, group)) for word, group in track(images.items(), "Checking files")}
    pool_key = digest({word: group[: shares[word]] for word, group in contents.items()}, settings.seed)
    keys = {word: digest(word, contents[word], pool_key, settings, projection) for word in new}
    results = {word: store.load("words", keys[word]) for word in new}
    projection = projection or store.load("projection", pool_key)
    if (missing := [word for word in new if results[word] is None]) or not projection:
        logger.info("Learning %d of %d words, from %d images in all", len(missing), len(new), sizes.sum())
        given = {word: group[: shares[word]] for word, group in images.items()}
        pool = open_pool(given, store, pool_key, settings.seed, n_jobs)
        with one_blas_thread():
            projection = projection or store.cached(
                "projection", pool_key, lambda: fit_projection(pool.rows(), settings.seed)
            )
        cores = thread_count(n_jobs)
        is_small = sum(len(images[word]) for word in missing) < IMAGES_FOR_PROCESSES
        workers = 1 if is_small else min(worker_count(n_jobs), len(missing))
        threads = 1 if active_cluster() else cores // workers
        tasks = ((word, images[word], pool, places[word], projection, settings, threads) for word in missing)
        for result, word in zip(
            track(run_tasks(learn_word, tasks, workers), "Words", len(missing)), missing, strict=True
        ):
            if isinstance(result, Failure):
                raise LevanError(f"cannot learn {word}: {result.reason}")
            store.save("words", keys[word], result)
            results[word] = result
    return projection, results


def _sample(word: str, images: Sequence[ImageLike], count: int, seed: int) -> list[ImageLike]:
    """The first `count`, shuffled so that any first few are a fair sample, in a form that other processes take."""
    return [portable(images[index]) for index in seeded(seed, word).permutation(min(count, len(images)))]


def _identity(image: ImageLike) -> str:
    """Names the content, so that saved work outlives a move but not an edit."""
    if isinstance(image, Path):
        try:
            return file_digest(image)
        except (OSError, ValueError):
            return str(image)
    return digest(np.frombuffer(image, np.uint8) if isinstance(image, bytes) else image)
