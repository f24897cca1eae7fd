"""Wikimedia's rules for programs, which hold whichever service led to its files.

Sources: its robot policy and API limits, and the rate limits and `contact_info.lua` in wikimedia/operations-puppet.
"""

import os
import re

from levan.errors import InputError
from levan.web.limits import SAFE_SHARE, Connections, Throttle

MEDIA_HOSTS = frozenset({"thumb.wikimedia.org:443", "upload.wikimedia.org:443"})
MAX_CONTACT_CHARACTERS = 400  # a User-Agent of over 512 is taken to have no contact
# Requests a minute: without a contact in the User-Agent, and with one.
_PER_MINUTE = {"searches": (10, 200), "thumbnails": (120, 600), "originals": (12, 60)}
_CONTACT = re.compile(
    r"""[\w.+-]+@[\w-]*[a-z][\w-]*\.[a-z]{2}   # an e-mail address
    | (?-i:https?)://[\w/.%-]                  # a web address
    | \[\[user:[\w .-]+\]\] | ^\w+:[\w-]+;\ user:[\w .-]+$   # a wiki user""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


def contact() -> str:
    """How a server's owner can reach the user, in a form that Wikimedia counts. Empty if they gave none."""
    text = os.environ.get("LEVAN_CONTACT", "").strip()
    fits_header = re.fullmatch(r"[ -'*-~]*", text) and len(text) <= MAX_CONTACT_CHARACTERS
    if text and not (fits_header and _CONTACT.search(text)):
        raise InputError(
            "LEVAN_CONTACT must be like me@example.org, https://example.org/me or [[User:Me]], "
            f"in plain ASCII without parentheses, got {text!r:.80}"
        )
    return text


def per_minute(kind: str) -> float:
    """The rate at which this user may ask for "searches", "thumbnails" or "originals"."""
    return SAFE_SHARE * _PER_MINUTE[kind][bool(contact())]


def is_original(url: str) -> bool:
    """Whether an address is that of a file as it was uploaded, which may be of any size."""
    return bool(re.match(r"https://upload\.wikimedia\.org/(?![^/]+/[^/]+/thumb/)", url))


class MediaThrottles:
    """Thumbnails and originals are counted apart, so a pause for one leaves the other open."""

    def __init__(self) -> None:
        connections = Connections(at_once=2, megabits_per_second=25)
        self.thumbnails = Throttle(connections, per_minute("thumbnails"))
        self.originals = Throttle(connections, per_minute("originals"))

    def for_url(self, url: str) -> Throttle:
        return self.originals if is_original(url) else self.thumbnails
