"""Stand-ins for the search services, which enforce the limits that the real ones publish."""

import gzip
import io
import re
import zlib
from collections import defaultdict, deque
from functools import cache
from urllib.parse import quote

import numpy as np
from PIL import Image, ImageDraw

from levan.web import limits

DAY = 86_400
# Requests in so many seconds: for a caller without a contact or a key, and for one with.
LIMITS = {
    "commons search": ([(10, 60)], [(200, 60), (5, 1)]),
    "commons thumbnail": ([(100, 50)], [(100, 10)]),
    "commons original": ([(2, 10)], [(10, 10)]),
    "openverse search": ([(20, 60), (200, DAY)], [(100, 60), (10_000, DAY)]),
    "openverse thumbnail": ([(150, 60), (1000, DAY)], [(500, 60)]),
    "searxng limiter": ([(4, 3600)], []),
}


@cache
def draw(query, number, size=(160, 120), extent=0.8):
    """A JPEG of clutter and its object's box. Only round and crossed things have a look of their own."""
    random = np.random.default_rng([zlib.crc32(query.encode()), number])
    image = Image.fromarray(random.integers(40, 200, (6, 8, 3), np.uint8)).resize(size, Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(image)
    for _ in range(10):
        pen.line((random.random((2, 2)) * size).ravel().tolist(), tuple(random.integers(0, 255, 3)), 2)
    shape = np.array(size) * extent * random.uniform(0.85, 1.05)
    corner = (size - shape) * random.uniform(0.2, 0.8, 2)
    box = left, top, right, bottom = [*corner, *(corner + shape)]
    ink = "white" if number % 2 else "black"
    if "round" in query:
        pen.ellipse(box, None, ink, 6)
        pen.ellipse([*(corner + shape * 0.3), *(corner + shape * 0.7)], None, ink, 6)
    if "crossed" in query:
        pen.line([left, top, right, bottom, left, bottom, right, top, left, top], ink, 6)
    image.save(file := io.BytesIO(), "JPEG", quality=85)
    return file.getvalue(), box


class Web:
    """All the services on one server. Every query has `results` hits, unless `counts` says otherwise.

    `rejected` lists the limits that requests went over. `small` and `huge` are the ranks of files that are narrower
    than any thumbnail, and of those that are too large to fetch whole.
    """

    def __init__(self, server):
        self.server, self.routes, self.asked, self.url = server, server.routes, server.asked, server.url
        self.results, self.counts, self.titles = 70, {}, {}
        self.small, self.huge, self.mature = (), (), ()
        self.has_limiter, self.rejected, self.admitted = False, [], defaultdict(deque)
        self.routes |= {
            "/w/api.php": self.commons,
            "/v1/images/": self.openverse,
            "/v1/auth_tokens/token/": self.token,
            "/search": self.searxng,
            "/media/": self.media,
            "/originals/": self.original,
            "/extract/": gzip.compress(b"the_DET end_NOUN,1000"),
        }

    def limited(self, kind, is_known, answer):
        """`answer` with Openverse's count of the day, or a 429 if any sliding window is full."""
        now, times, headers = limits.time.monotonic(), self.admitted[kind], {}
        for most, seconds in LIMITS[kind][is_known]:
            if len(times) >= most and now - times[-most] < seconds:
                self.rejected.append(kind)
                return b"Too many requests", 429, {"Retry-After": 600 if "original" in kind else min(seconds, 3600)}
            if seconds == DAY:
                headers = {"X-RateLimit-Limit-a": f"{most}/day", "X-RateLimit-Available-a": most - len(times) - 1}
        times.append(now)
        return answer, 200, headers

    @staticmethod
    def has_contact(request):
        return bool(re.search(r"\w@\w+\.\w\w|https?://\w|\[\[User:\w", request.headers["User-Agent"]))

    @staticmethod
    def has_key(request):
        return request.headers["Authorization"] == "Bearer my-token"

    def ranks(self, query, start, size):
        return range(start, min(start + size, self.counts.get(query, self.results)))

    def link(self, query, rank, width):
        return f"{self.url}/media/{quote(query)}/{rank}/{width}px.jpg?utm_source=test"

    def media(self, request):
        query, rank, size = request.rest.split("/")
        picture = self.picture(query, int(rank))
        if size in ("120px.jpg", "500px.jpg"):
            return self.limited("commons thumbnail", self.has_contact(request), picture)
        return self.limited("openverse thumbnail", self.has_key(request), picture) if size == "thumb" else picture

    def picture(self, query, rank):
        return draw(query, rank)[0]

    def original(self, request):
        return self.limited("commons original", self.has_contact(request), self.picture("original", 0))

    def commons(self, request):
        fields = request.query
        if not request.headers["User-Agent"].startswith("levan/"):
            return b"Please set a user agent", 403
        query = fields["gsrsearch"].removesuffix(" filetype:bitmap")
        start, size = int(fields.get("gsroffset", 0)), int(fields["gsrlimit"])
        if size > 50 or fields["iiurlwidth"] not in ("120", "500") or fields["formatversion"] != "2":
            return {"error": {"code": "badvalue", "info": "not as documented"}}
        about = {
            "Artist": {"value": '<a href="//x">Ann &amp; <b>Bo</b></a>'},
            "LicenseShortName": {"value": "CC BY 4.0"},
        }
        pages = [
            {
                "index": rank + 1,
                "title": self.titles.get((query, rank), f"File:{rank}.jpg"),
                "imageinfo": [
                    {
                        "thumburl": f"{self.url}/originals/{rank}.jpg?utm_content=thumbnail_unscaled"
                        if rank in self.small
                        else self.link(query, rank, fields["iiurlwidth"]),
                        "url": f"{self.url}/originals/{rank}.jpg?utm_content=original",
                        "descriptionurl": f"{self.url}/wiki/{quote(query)}/{rank}",
                        "extmetadata": about | {"Categories": {"value": "Art|Nude_men" * (rank in self.mature)}},
                    }
                ],
            }
            for rank in reversed(self.ranks(query, start, size))
        ]
        answer = {"batchcomplete": True} | ({"query": {"pages": pages}} if pages else {})
        if self.ranks(query, start + size, 1):
            answer["continue"] = {"gsroffset": start + size, "continue": "gsroffset||"}
        return self.limited("commons search", self.has_contact(request), answer)

    def token(self, request):
        if request.form != {"client_id": "my-id", "client_secret": "my-secret", "grant_type": "client_credentials"}:
            return {"error": "invalid_client"}, 401
        return {"access_token": "my-token", "expires_in": 36000}

    def openverse(self, request):
        if request.rest:
            return self.media(request)
        query, page, size = request.query["q"], int(request.query["page"]), int(request.query["page_size"])
        if size > (50 if self.has_key(request) else 20) or page * size > 240:
            return {"detail": "page_size may not exceed 20 for anonymous requests"}, 401
        total = min(240, self.counts.get(query, self.results))
        results = [
            {
                "url": self.link(query, rank, 1024),
                "thumbnail": f"{self.url}/v1/images/{quote(query)}/{rank}/thumb",
                "foreign_landing_url": f"{self.url}/photos/{rank}",
                "title": self.titles.get((query, rank)),
                "width": 6000 if rank in self.huge else 1024,
                "creator": None,
                "license": "by-sa",
                "license_version": "2.0",
            }
            for rank in self.ranks(query, (page - 1) * size, size)
            if rank not in self.mature or request.query.get("mature")  # any value turns the filter off
        ]
        answer = {"result_count": total, "page_count": -(-total // size), "page": page, "results": results}
        return self.limited("openverse search", self.has_key(request), answer)

    def searxng(self, request):
        query, page = request.query["q"], int(request.query["pageno"])
        ranks = self.ranks(query, (page - 1) * 30, 30) or self.ranks(query, 0, 30)  # past the end it starts over
        results = [
            {"img_src": self.link(query, rank, 900), "title": self.titles.get((query, rank))}
            for rank in ranks
            if rank not in self.mature or request.query.get("safesearch") != "2"
        ]
        if self.has_limiter and not (request.headers["Accept"] and request.headers["Accept-Language"]):
            return b"Too many requests", 429
        return self.limited("searxng limiter", not self.has_limiter, {"results": results, "unresponsive_engines": []})
