"""Settings for the whole process, which suit a service that scans for years on a small gateway."""

import ctypes
import gc
import sys

_THREAD_TURN = 0.0002  # seconds for which disk work or learning may keep a scan waiting for the interpreter
_M_ARENA_MAX = -8  # from glibc's malloc.h


def _call_glibc(function: str, *arguments: int) -> None:
    if found := getattr(ctypes.CDLL(None), function, None):
        found(*arguments)


def before_start() -> None:
    sys.setswitchinterval(_THREAD_TURN)
    _call_glibc("mallopt", _M_ARENA_MAX, 1)  # a heap for each thread would keep each one's peak for ever


def after_start() -> None:
    gc.collect()
    gc.freeze()  # what is loaded by now stays; searching it for cycles would only delay scans
    _call_glibc("malloc_trim", 0)
