"""The package's exceptions."""


class Error(RuntimeError):
    """A call failed. The message has the cause and the fix."""


class UnknownCounterError(Error, ValueError):
    """No counter, metric or set has this name."""
