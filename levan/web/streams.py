"""Large remote files, read once from start to end."""

import io
import logging
import time
from collections.abc import Generator
from typing import Any

from levan.web.client import CHUNK_BYTES, Client, host_of
from levan.web.errors import Cut, Refused, Unusable

logger = logging.getLogger(__name__)

CONNECTION_SECONDS = 3600.0
MAX_BYTES = 100_000_000_000
TRIES = 6
PAUSE_SECONDS = 1.0
PROGRESS_BYTES = 1_000_000
_AS_STORED = {"Accept-Encoding": "identity"}  # offsets then mean the same on every connection


def remote_size(client: Client, url: str) -> int | None:
    """The size in bytes, if the server tells it."""
    with client.open(url, "HEAD", headers=_AS_STORED) as response:
        length = response.headers.get("Content-Length", "")
        return int(length) if response.status_code == 200 and length.isdecimal() else None


def read_remote(client: Client, url: str) -> Generator[bytes, None, None]:
    """The file in chunks. A stream that is cut or stalls is taken up where it stopped, as long as that gains ground."""
    host, offset, failures = host_of(url), 0, 0
    while True:
        start = offset
        try:
            headers = _AS_STORED | ({"Range": f"bytes={offset}-"} if offset else {})
            with client.open(url, headers=headers, seconds=CONNECTION_SECONDS) as response:
                if response.status_code not in (200, 206):
                    name = url.partition("?")[0].rpartition("/")[2]
                    raise Unusable(f"{host} answered {response.status_code} for {name}")
                position = offset if response.status_code == 206 else 0
                while chunk := response.raw.read1(CHUNK_BYTES, decode_content=False):
                    if (position := position + len(chunk)) > MAX_BYTES:
                        raise Unusable(f"{host} sends more than {MAX_BYTES:,} bytes")
                    if position > offset:
                        chunk, offset = chunk[offset - position :], position
                        yield chunk
            return
        except Refused as error:
            failures = 1 if offset - start >= PROGRESS_BYTES else failures + 1
            if failures == TRIES or not (offset or isinstance(error, Cut)):
                raise
            logger.info("%s; resuming at byte %d", error, offset)
            time.sleep(PAUSE_SECONDS * 2 ** (failures - 1))


class ChunkReader(io.RawIOBase):
    """A file over a generator of chunks, which it closes."""

    def __init__(self, chunks: Generator[bytes, None, None]) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size

    def close(self) -> None:
        self._chunks.close()
        super().close()
