"""Performance counters for OpenCL kernels, CPUs and GPUs.

with clpmu.count("page-faults", queue=queue) as counts:
    kernel(queue, shape, None, buffer)
print(counts["page-faults"].value)
"""

from ._collecting import Collection, collect
from ._counting import Counts, Reading, count
from ._errors import Error, UnknownCounterError
from ._files import get_command, get_include, get_library_dir
from ._native import version as _version
from ._phases import Range, pause, resume
from ._phases import range as range
from ._recordings import Row, rows

# `range` is left out, so that `from clpmu import *` does not hide Python's own.
__all__ = [
    "Collection",
    "Counts",
    "Error",
    "Range",
    "Reading",
    "Row",
    "UnknownCounterError",
    "collect",
    "count",
    "get_command",
    "get_include",
    "get_library_dir",
    "pause",
    "resume",
    "rows",
]

__version__ = _version()
