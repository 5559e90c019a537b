"""Signals become requests, which the loop serves between iterations."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntFlag
from types import FrameType

from resnet_cli.errors import ResnetError


class Request(IntFlag):
    NONE = 0
    SNAPSHOT = 1
    STOP = 2
    LOOK = 4  # read the loss back: the clock asks for this, and no signal
    ROLL = 8  # save the rolling snapshot: the clock asks for this too


EFFECTS = {"stop": Request.STOP, "snapshot": Request.SNAPSHOT, "none": Request.NONE}


class Signals:
    def __init__(self, sigint_effect: str = "stop", sighup_effect: str = "snapshot") -> None:
        for effect in {sigint_effect, sighup_effect} - EFFECTS.keys():
            raise ResnetError(f"A signal's effect must be one of {', '.join(EFFECTS)}; found '{effect}'.")
        self._effects: dict[int, Request] = {
            signal.SIGINT: EFFECTS[sigint_effect],
            signal.SIGTERM: Request.STOP,
        }
        if sys.platform == "win32":
            self._effects[signal.SIGBREAK] = Request.STOP  # Ctrl-Break
        else:
            self._effects[signal.SIGHUP] = EFFECTS[sighup_effect]
        self.stopping = False
        self._pending: list[Request] = []
        self._interrupted = False

    def take(self) -> Request:
        """What has been asked for since the last call."""
        requests = Request.NONE
        while self._pending:
            requests |= self._pending.pop()
        return requests

    @contextmanager
    def caught(self) -> Iterator[None]:
        """Python lets only the main thread catch signals; in another, they keep their usual effect."""
        main = threading.current_thread() is threading.main_thread()
        previous = {number: signal.signal(number, self._note) for number in self._effects if main}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler or signal.SIG_DFL)

    def _note(self, number: int, frame: FrameType | None) -> None:
        effect = self._effects[number]
        if number == signal.SIGINT and effect == Request.STOP:
            if self._interrupted:
                raise KeyboardInterrupt
            self._interrupted = True
        self.stopping |= effect == Request.STOP
        self._pending.append(effect)
