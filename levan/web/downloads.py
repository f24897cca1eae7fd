"""Downloads search results into a folder, each at most once."""

import threading
from dataclasses import asdict, dataclass, field
from multiprocessing.pool import ThreadPool
from pathlib import Path

from PIL import Image

from levan.errors import InputError
from levan.files.hashing import file_digest
from levan.files.writing import atomic_write
from levan.images.loading import load_image
from levan.runs.store import Store, digest
from levan.web.errors import Forbidden, OverQuota, Refused, Unusable
from levan.web.search import Hit, ImageSearch, is_sensitive

THREADS = 8  # over all hosts; each host has a lower limit of its own
THUMBNAIL_SIDE, IMAGE_SIDE = 160, 500
REFUSED_SHARE = 0.25
AMPLE_IMAGES = 20


@dataclass
class DownloadResult:
    """What became of one query's results. `refusals` and `failures` hold a reason for each result."""

    kept: list[tuple[Path, Hit]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    refusals: list[Refused] = field(default_factory=list)
    duplicate: int = 0


class Downloader:
    """Keeps answers and images, so that asking again gives the same files with no request. Refusals are not kept."""

    def __init__(self, search: ImageSearch, folder: Path) -> None:
        self._search, self._folder = search, folder
        self._decoding = threading.Lock()  # one image at a time, since a small file can hold 100 megapixels

    def get(self, query: str, count: int, *, thumbnails: bool) -> DownloadResult:
        """The query's images. Raises `Refused` if the search is, or so many downloads that the rest could mislead."""
        hits = self._hits(query, count, thumbnails)
        side = THUMBNAIL_SIDE if thumbnails else IMAGE_SIDE
        with ThreadPool(THREADS) as pool:  # unlike an executor, it does not wait for its threads on Ctrl-C
            outcomes = pool.map_async(lambda hit: self._fetch(hit.url, side), hits, chunksize=1)
            while not outcomes.ready():
                outcomes.wait(0.2)  # an endless wait misses a signal that comes just as it begins
        result, seen = DownloadResult(), set()
        for hit, outcome in zip(hits, outcomes.get(), strict=True):
            if isinstance(outcome, Refused):
                result.refusals.append(outcome)
            elif isinstance(outcome, str):
                result.failures.append(outcome)
            elif (content := file_digest(outcome)) in seen:
                result.duplicate += 1
            else:
                seen.add(content)
                result.kept.append((outcome, hit))
        _check_refusals(result, len(hits), count)
        return result

    def _hits(self, query: str, count: int, thumbnails: bool) -> list[Hit]:
        rows = Store(self._folder).cached(
            "searches",
            digest(self._search.name, query, count, thumbnails),
            lambda: [asdict(hit) for hit in self._search.search(query, count, thumbnails=thumbnails)[:count]],
        )
        # A user's own service has not been through the filter yet.
        return [hit for row in rows if not is_sensitive(hit := Hit(**row), query)]

    def _fetch(self, url: str, side: int) -> Path | str | Refused:
        """The image's file, the reason that there will be none, or a refusal."""
        name = digest(url, side)
        path = self._folder / "images" / name[:2] / f"{name}.jpg"
        failure = path.with_suffix(".failed")
        if path.exists():
            return path
        if failure.exists():
            return failure.read_text("utf-8")
        try:
            pixels = self._decode(self._search.download(url), side)
        except Refused as error:
            return error
        except Forbidden as error:  # not kept, since the user may yet allow the host
            return str(error)
        except Unusable as error:
            with atomic_write(failure) as file:
                file.write(str(error).encode(errors="replace"))
            return str(error)
        with atomic_write(path) as file:
            pixels.save(file, "JPEG", quality=92)
        return path

    def _decode(self, body: bytes, side: int) -> Image.Image:
        try:
            with self._decoding:
                return Image.fromarray(load_image(body, side))
        except InputError as error:
            # A web page in place of an image may be a block or a login portal, which passes.
            if body.lstrip()[:1] == b"<" and b"<html" in body[:2000].lower():
                raise Refused("a web page came in place of an image") from error
            raise Unusable(str(error)) from error


def _check_refusals(result: DownloadResult, n_hits: int, count: int) -> None:
    """Raises if the images that came are too few to judge a phrase by."""
    is_ample = len(result.kept) >= min(AMPLE_IMAGES, count * (1 - REFUSED_SHARE))
    # A quota that is used up stays so all day, and the run goes on with the images from elsewhere.
    n_passing = sum(not isinstance(refusal, OverQuota) for refusal in result.refusals)
    if result.refusals and (n_passing > REFUSED_SHARE * n_hits or not is_ample):
        first = result.refusals[0]
        raise type(first)(f"{len(result.refusals)} of {n_hits} downloads were refused: {first}")
