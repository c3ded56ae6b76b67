"""The progress bar of `Model.train`: on a terminal or in a notebook, and never in a log."""

from __future__ import annotations

import os
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TextIO

from sorus import _core
from sorus._nested import tensors_in
from sorus.dtype import float32
from sorus.train._rank import first_held, own_rank

_DELAY = 0.5  # a shorter run gets no bar
_ERASE = "\r\x1b[K"
_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {n}/{total}, {remaining} left{postfix}"
_SHORT_FORMAT = "{desc} {percentage:3.0f}%, {remaining} left{postfix}"
_IN_USE = threading.Lock()  # a run within another, or beside it, gets none


class _Terminal:
    """Keeps a line below all that Python prints.

    It replaces `write` on the streams themselves, since logging handlers hold on to those.
    """

    interval = 0.2

    def __init__(self) -> None:
        self._stream = sys.stderr
        self._write = self._stream.write
        self.is_ascii = "utf" not in (self._stream.encoding or "").lower()
        self._text = ""
        self._is_shown = self._is_line_open = self._is_closed = False
        self._lock, self._process = threading.RLock(), os.getpid()
        streams = {each for each in (sys.stdout, sys.stderr) if each.isatty()}
        self._replaced = {each: vars(each).get("write") for each in streams}
        for each in streams:
            vars(each)["write"] = partial(self._write_above, each, each.write)

    def width(self) -> int:
        with suppress(OSError, ValueError):
            return (os.get_terminal_size(self._stream.fileno()).columns or 80) - 1
        return 79

    def show(self, text: str) -> None:
        with self._lock:
            self._text = text if self._is_in_foreground() else ""
            self._draw()

    def close(self, is_finished: bool) -> None:
        with self._lock:
            if self._is_shown:
                self._put("\n" if is_finished else _ERASE)
            self._is_closed = True
        for stream, own in self._replaced.items():
            vars(stream).pop("write", None)
            if own is not None:
                vars(stream)["write"] = own

    def _is_in_foreground(self) -> bool:
        with suppress(AttributeError, OSError, ValueError):  # Windows has no process groups
            return os.tcgetpgrp(self._stream.fileno()) == os.getpgrp()
        return True

    def _put(self, text: str) -> None:
        with suppress(OSError, ValueError):  # training outlives its terminal
            self._write(text)
            self._stream.flush()

    def _draw(self) -> None:
        if self._text and not self._is_line_open:
            self._put(f"\r{self._text}\x1b[K")
            self._is_shown = True

    def _write_above(self, stream: TextIO, write: Callable[[str], int], text: str) -> int:
        if self._is_closed or not text:
            return write(text)
        if os.getpid() != self._process:  # a loader's worker, which cannot know what is shown
            erases, self._is_line_open = not self._is_line_open, not text.endswith("\n")
            return write(_ERASE * erases + text) - len(_ERASE) * erases
        with self._lock:
            if self._is_shown:
                self._put(_ERASE)
                self._is_shown = False
            count = write(text)
            self._is_line_open = not text.endswith("\n")
            if self._text and not self._is_line_open:
                stream.flush()
                self._draw()
            return count


class _Notebook:
    """An output of the cell that is updated in place. It needs no widgets."""

    interval = 0.5
    is_ascii = False

    def __init__(self) -> None:
        self._output: Any = None

    def width(self) -> int:
        return 100

    def show(self, text: str) -> None:
        if self._output is None:
            display = sys.modules["IPython"].display.display
            self._output = display({"text/plain": text}, raw=True, display_id=True)
        else:
            self._output.update({"text/plain": text}, raw=True)

    def close(self, is_finished: bool) -> None:
        """The last state stays."""


def _is_on_terminal() -> bool:
    try:
        # What goes into a pipe may reach the terminal at any moment, as through `tee`.
        is_apart = sys.stdout.isatty() or stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
        is_open = hasattr(sys.stdout, "__dict__") and hasattr(sys.stderr, "__dict__")
        is_usable = is_open and hasattr(sys.stderr, "encoding") and sys.stderr.fileno() >= 0
        return is_apart and is_usable and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    except (AttributeError, OSError, ValueError):  # the program's own streams, or closed ones
        return False


def _new_screen() -> _Terminal | _Notebook | None:
    if os.environ.get("SORUS_PROGRESS") == "0" or own_rank() != 0:
        return None
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):
        return _Notebook()
    return _Terminal() if _is_on_terminal() else None


class Bar:
    """Between two drawings, a step costs one look at the clock."""

    def __init__(self, screen: _Terminal | _Notebook, params: Any, last_epoch: int) -> None:
        self._screen, self._params, self._last_epoch = screen, params, last_epoch
        self._total: int = params.epoch_num * params.batch_num
        self._copies: int = params.device_number if params.parallel_mode == "data_parallel" else 1
        self._steps = self._batch_size = 0
        self._first_end = 0.0  # rates leave out the first step, which is slow
        self._due = time.monotonic() + _DELAY
        self._figures = ""

    def advance(self, row: Sequence[Any]) -> None:
        self._steps += 1
        now = time.monotonic()
        if self._steps == 1:
            self._first_end = now
            self._batch_size = next((x.shape[0] for x in tensors_in(row) if x.ndim), 1)
        if now >= self._due:
            self._draw_step()

    def note_validation(self) -> None:
        if self._figures:
            self._draw_step(", validating")

    def finish(self) -> None:
        if self._figures:
            self._draw(self._figures)

    def _rate(self) -> float:
        return (self._steps - 1) / max(time.monotonic() - self._first_end, 1e-9)

    def _draw_step(self, remark: str = "") -> None:
        figures = []
        if (loss := first_held(self._params.net_outputs)) is not None:
            figures.append(f"loss {_core.host_copy(loss.astype(float32).mean()).item():.4g}")
        speed = self._rate() * self._batch_size * self._copies
        figures.append(f"{speed:.{0 if speed >= 100 else 2}f} samples/s" if speed else "starting")
        self._figures = ", ".join(figures)
        self._draw(self._figures + remark)

    def _draw(self, figures: str) -> None:
        from tqdm import tqdm  # type: ignore[import-untyped, unused-ignore]

        width = self._screen.width()
        text = tqdm.format_meter(
            self._steps,
            max(self._total, self._steps),  # a generator may give more than it first did
            elapsed=0,
            ncols=width,
            prefix=f"Epoch {self._params.cur_epoch_num}/{self._last_epoch}",
            ascii=self._screen.is_ascii,
            rate=self._rate() or None,
            bar_format=_FORMAT if width >= 79 else _SHORT_FORMAT,
            postfix=figures,
        )
        self._screen.show(text[:width])  # an older tqdm cuts only a line that has a bar
        self._due = time.monotonic() + self._screen.interval


@contextmanager
def progress_bar(params: Any, last_epoch: int) -> Iterator[Bar | None]:
    """Give the bar for the run whose state is `params`, if there is a place for one."""
    if not _IN_USE.acquire(blocking=False):
        yield None
        return
    screen, is_finished = None, False
    try:
        screen = _new_screen()
        bar = Bar(screen, params, last_epoch) if screen else None
        yield bar
        if bar:
            bar.finish()
        is_finished = True
    finally:
        _IN_USE.release()
        if screen:
            screen.close(is_finished)
