"""Streams, events and memory, on whichever device does the work."""

from sorus.runtime.memory import *  # noqa: F403
from sorus.runtime.stream import *  # noqa: F403
