"""The generic background, for runs that are given none."""

import logging
from dataclasses import asdict, replace
from pathlib import Path

from levan.errors import LevanError
from levan.runs.progress import track
from levan.web import budget as budgets
from levan.web.cache import cache_folder, cached, entry
from levan.web.errors import Refused
from levan.web.phrases import words_of
from levan.web.search import Hit, ImageSearch
from levan.web.services import choose
from levan.webly.queries import Queries, credited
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


def background_pool(*names: str, search: str | ImageSearch = "commons") -> list[Photo]:
    """Generic photos, gathered once for all runs, less those whose topic, title or tags hold one of `names`."""
    service = choose(search)
    folder = cache_folder() / "background"
    key = [service.name, TOPICS, IMAGES_A_TOPIC]
    rows = cached(folder, key, lambda: _gather_background(service, folder))
    if not all((folder / path).exists() for _, path, _ in rows):  # the system cleared part of the cache
        entry(folder, key).unlink()
        rows = cached(folder, key, lambda: _gather_background(service, folder))
    if len({topic for topic, *_ in rows}) < len(TOPICS):  # some were refused, so the next run asks again
        entry(folder, key).unlink()
    hits = {folder / path: Hit(**hit) for _, path, hit in rows}
    return [credited(path, hit) for path, hit in hits.items() if not any(_mentions(hit.text, name) for name in names)]


def _gather_background(search: ImageSearch, folder: Path) -> list[tuple[str, str, dict[str, str]]]:
    seconds = len(TOPICS) * budgets.query_seconds(search, IMAGES_A_TOPIC, search.images_per_second)
    logger.info("Gathering background photos, once for all concepts: about %s", budgets.duration(seconds))
    queries, rows = Queries(search, folder), []
    for topic in track(TOPICS, "Background topics"):
        haul = queries.get(topic, IMAGES_A_TOPIC, thumbnails=False)
        for path, hit in () if isinstance(haul, Refused) else haul.kept:
            rows.append((topic, path.relative_to(folder).as_posix(), asdict(replace(hit, text=f"{topic} {hit.text}"))))
    if len(rows) < MIN_BACKGROUND_SHARE * len(TOPICS) * IMAGES_A_TOPIC:
        cause = f"{search.name} gave only {len(rows)} background photos"
        raise LevanError(f"{cause}; try again later, or give a folder of photos with --background")
    return rows


def _mentions(text: str, name: str) -> bool:
    words, wanted = f" {' '.join(words_of(text))} ", " ".join(words_of(name))
    return any(f" {wanted}{ending} " in words for ending in ("", "s", "es", "'s"))
