"""What the formats share: writing a file whole or not at all, and refusing a bad one."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import prod
from pathlib import Path

from sorus.errors import error

FETCH_AGAIN = "download, copy or save it again."
MAX_RANK = 32
_MAX_ELEMENTS = 2**48


class Malformed(Exception):
    """A sentence on what is wrong with a file, and perhaps a fix. `reading` names the file."""

    def __init__(self, detail: str, fix: str = FETCH_AGAIN) -> None:
        super().__init__(detail)
        self.fix = fix


@contextmanager
def reading(path: Path, kind: str, *failures: type[Exception]) -> Iterator[None]:
    """Turn `Malformed`, and the `failures` of a library, into the user's error."""
    try:
        yield
    except (Malformed, OSError, *failures) as failure:
        size = f" ({path.stat().st_size} bytes)" if path.is_file() else ""
        cause, detail = f"{path}{size} cannot be read as {kind}.", str(failure)
        if not isinstance(failure, Malformed | OSError):
            detail = f"It is incomplete or damaged: {detail.rstrip('.')}."
        fix = failure.fix if isinstance(failure, Malformed) else FETCH_AGAIN
        notes = [printable(detail, 600)]
        raise error(ValueError, printable(cause, 4096), notes=notes, fix=fix) from None


def printable(text: object, limit: int = 120) -> str:
    """Shorten text from a file, and escape what a terminal would act on."""
    whole = str(text)
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in whole[:limit])
    return shown + ("..." if len(whole) > limit else "")


def checked_shape(sizes: object, name: object) -> tuple[int, ...]:
    is_shape = isinstance(sizes, list | tuple) and len(sizes) <= MAX_RANK
    shape = tuple(sizes) if is_shape else (-1,)  # type: ignore[arg-type]
    if not all(type(size) is int and 0 <= size < _MAX_ELEMENTS for size in shape):
        raise Malformed(f"{name} has no valid shape of at most {MAX_RANK} axes.")
    if prod(filter(None, shape)) > _MAX_ELEMENTS:
        raise Malformed(f"{name} has the shape {shape}, which no memory could hold.")
    return shape


@contextmanager
def replacing(path: Path, *failures: type[Exception]) -> Iterator[Path]:
    """Give a temporary name to write to. That file takes the place of `path` once it is whole."""
    target = path.resolve()  # renaming onto a link would replace the link instead of its target
    draft = target.with_name(f".sorus-{os.urandom(6).hex()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(exist_ok=False)
        mode = draft.stat().st_mode
        yield draft
        draft.chmod(mode)  # a library may have put a private file of its own there
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    except (OSError, *failures) as failure:
        full = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        is_full = any(os.strerror(code) in str(failure) for code in full)
        raise error(
            OSError,
            f"Cannot write {target}: {getattr(failure, 'strerror', None) or failure}.",
            notes=["Any earlier file of that name is unchanged."],
            fix="free some space, or save to another disk."
            if is_full
            else "name a file in a folder that you may write to.",
        ) from None
    finally:
        with suppress(OSError):
            draft.unlink()
