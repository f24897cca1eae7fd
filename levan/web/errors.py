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


class Forbidden(LevanError):
    """An address that levan will not connect to."""
