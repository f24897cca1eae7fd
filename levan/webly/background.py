"""The generic background, for runs that are given none."""

import logging
from dataclasses import asdict, replace
from pathlib import Path

from levan.errors import LevanError
from levan.files.cache import cache_folder
from levan.runs.progress import track
from levan.runs.store import Store, digest
from levan.web.budget import Batch, duration
from levan.web.errors import Refused
from levan.web.phrases import mentions
from levan.web.search import Hit, ImageSearch
from levan.web.services import choose
from levan.webly.queries import SearchSession, credited
from levan.webly.sources import Photo

logger = logging.getLogger(__name__)

# Varied scenes and textures, with few of the things that people ask for.
TOPICS = (
    *("living room", "kitchen interior", "office interior", "library interior", "workshop", "market stall"),
    *("building facade", "old town alley", "bridge", "harbour", "construction site", "festival crowd"),
    *("forest", "mountain landscape", "coast", "garden", "desert", "snow landscape", "dinner plate", "museum exhibit"),
)
IMAGES_A_TOPIC = 25
MIN_BACKGROUND_SHARE = 0.5
BATCH = Batch(len(TOPICS), IMAGES_A_TOPIC, thumbnails=False)

Row = tuple[str, str, dict[str, str]]  # a topic, a file within the pool's folder, and the fields of its hit


def background_pool(*names: str, search: str | ImageSearch = "commons") -> list[Photo]:
    """Generic photos, gathered once for all runs, less those whose topic, title or tags hold one of `names`."""
    service, folder = choose(search), _folder()
    if not (rows := saved_pool(service)):
        rows = _gather_background(service, folder)
        if len({topic for topic, *_ in rows}) == len(TOPICS):  # or some were refused, and the next run asks again
            Store(folder).save("pools", _key(service), rows)
    hits = {folder / path: Hit(**hit) for _, path, hit in rows}
    return [credited(path, hit) for path, hit in hits.items() if not any(mentions(hit.text, name) for name in names)]


def saved_pool(search: ImageSearch) -> list[Row]:
    """The pool that an earlier run gathered from this service. Empty if there is none, or part of it was cleared."""
    rows = Store(_folder()).load("pools", _key(search)) or []
    return rows if all((_folder() / path).exists() for _, path, _ in rows) else []


def _folder() -> Path:
    return cache_folder() / "background"


def _key(search: ImageSearch) -> str:
    return digest(search.name, TOPICS, IMAGES_A_TOPIC)


def _gather_background(search: ImageSearch, folder: Path) -> list[Row]:
    logger.info("Gathering background photos, once for all concepts: about %s", duration(BATCH.seconds(search)))
    session, rows = SearchSession(search, folder), []
    for topic in track(TOPICS, "Background topics"):
        result = session.get(topic, IMAGES_A_TOPIC, thumbnails=False)
        for path, hit in () if isinstance(result, Refused) else result.kept:
            rows.append((topic, path.relative_to(folder).as_posix(), asdict(replace(hit, text=f"{topic} {hit.text}"))))
    if len(rows) < MIN_BACKGROUND_SHARE * len(TOPICS) * IMAGES_A_TOPIC:
        cause = f"{search.name} gave only {len(rows)} background photos"
        raise LevanError(f"{cause}; try again later, or give a folder of photos with --background")
    return rows
