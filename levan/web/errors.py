"""The ways in which a request fails. Messages name the host and never the whole address, which may hold a secret."""

from levan.errors import LevanError


class Unusable(LevanError):
    """A final answer that is of no use: missing, too large, or opted out by its owner."""


class Refused(LevanError):
    """No answer for now. It says nothing of what was asked for, so it is never cached or taken for "no results"."""


class Unreachable(Refused):
    """The host cannot be found, or does not take the connection."""


class Cut(Refused):
    """The connection broke, or the reply ended early."""


class RateLimited(Refused):
    """The server stays busy, or asks for a longer pause than a run sits out."""


class OverQuota(Refused):
    """The requests that a service allows in a day have all been made."""


class Forbidden(LevanError):
    """An address that levan will not connect to."""
