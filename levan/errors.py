"""The errors that levan raises on purpose."""


class LevanError(Exception):
    """A failure whose one-line message names the cause; the command line prints it without a traceback."""


class InputError(LevanError, ValueError):
    """A file, array or setting that levan cannot use."""


class StoreError(LevanError):
    """A run's result could not be saved, as on a full disk."""
