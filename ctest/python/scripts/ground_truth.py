"""Work whose page faults are known, and checks for the scripts, which run under Pythons with no pytest."""

import mmap
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

SOURCE = """
kernel void touch(global char *memory, uint page) { memory[get_global_id(0) * page] = 1; }
kernel void noise(global char *memory, uint page) { memory[get_global_id(0) * page] = 2; }
"""
# Python allocates a little between the two reads.
PYTHONS_OWN_FAULTS = 20
# Intel's runtime refuses a context that only its queues hold.
_contexts: list[Any] = []


def fresh_pages(pages: int) -> mmap.mmap:
    memory = mmap.mmap(-1, pages * mmap.PAGESIZE, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    return memory


def touch(pages: int) -> None:
    with fresh_pages(pages) as memory:
        for page in range(pages):
            memory[page * mmap.PAGESIZE] = 1


def new_queue(**options: object) -> Any:  # noqa: ANN401
    import pyopencl

    _contexts.append(pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1]))
    return pyopencl.CommandQueue(_contexts[-1], **options)


class Toucher:
    """A kernel that causes one page fault for each of its pages, after a `refresh`."""

    WARM_UPS = 8

    def __init__(self, queue: Any, pages: int, name: str = "touch") -> None:  # noqa: ANN401
        import numpy
        import pyopencl

        self.queue, self.pages, self.memory = queue, pages, fresh_pages(pages)
        self.buffer = pyopencl.Buffer(queue.context, pyopencl.mem_flags.USE_HOST_PTR, hostbuf=self.memory)
        self.kernel = pyopencl.Kernel(pyopencl.Program(queue.context, SOURCE).build(cache_dir=False), name)
        self.kernel.set_args(self.buffer, numpy.uint32(mmap.PAGESIZE))
        for _ in range(self.WARM_UPS):
            self.launch()
            self.refresh()

    def launch(self, wait_for: list[object] | None = None) -> None:
        import pyopencl

        pyopencl.enqueue_nd_range_kernel(self.queue, self.kernel, (self.pages,), (1,), wait_for=wait_for)

    def refresh(self) -> None:
        self.queue.finish()
        self.memory.madvise(mmap.MADV_DONTNEED)


def mapped_files(name: str) -> set[str]:
    with open("/proc/self/maps") as maps:
        return {line.split(maxsplit=5)[-1].strip() for line in maps if name in line}


def check_near(value: object, truth: int, slack: int = PYTHONS_OWN_FAULTS) -> None:
    assert type(value) is int and truth <= value <= truth + slack, (value, truth)


@contextmanager
def raises(kind: type[BaseException], text: str = "") -> Iterator[None]:
    try:
        yield
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__} with {text!r}")


@contextmanager
def warns(text: str) -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    messages = [str(warning.message) for warning in caught if warning.category is UserWarning]
    assert len(messages) == 1 and text in messages[0], messages


def main() -> None:
    """Runs the script's function that the first argument names, with the other arguments."""
    getattr(sys.modules["__main__"], sys.argv[1])(*sys.argv[2:])
