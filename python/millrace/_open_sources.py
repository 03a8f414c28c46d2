"""Ends the wait of a program that has pushed its frames and forgotten to close the source."""

import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from ._errors import logger
from ._source import SourceState

QUIET_SECONDS = 5.0
# Of one core. A pipeline that waits uses about a hundredth.
IDLE_LOAD = 0.1


class OpenSourceWatch:
    """Watches one wait that has no time-out. It acts only if the wait could never end, since nothing is at work and
    the thread that waits is the only one that could push.
    """

    def __init__(
        self, sources: Mapping[int, SourceState], report: Callable[[], dict[str, Any]], is_busy: Callable[[], bool]
    ) -> None:
        self._sources = sources
        self._report = report
        self._is_busy = is_busy
        self._frames: int | None = None
        self._since, self._cpu_since = time.monotonic(), time.process_time()
        self._has_warned = False

    def check(self) -> None:
        """Call it after each short wait that has brought nothing."""
        elapsed = time.monotonic() - self._since
        if elapsed < QUIET_SECONDS / 2:
            return
        cpu, self._cpu_since = self._cpu_since, time.process_time()
        self._since += elapsed
        forgotten = [
            each for each in self._sources.values() if each.is_open and each.pushers == {threading.get_ident()}
        ]
        if not forgotten:
            return
        # The results of a call that has just ended may not be counted yet, so it takes two quiet looks in a row.
        if self._is_busy():
            self._frames = None
            return
        stages = self._report()["stages"]
        before, self._frames = self._frames, sum(stage["frames_in"] + stage["frames_out"] for stage in stages)
        if self._frames != before or self._cpu_since - cpu > IDLE_LOAD * elapsed:
            return
        if self._is_alone(stages):
            logger.warning("the program waits for frames that only it could push, so its source is now closed")
            for each in forgotten:
                each.close()
        elif not self._has_warned:
            self._has_warned = True
            logger.warning(
                "the program is still waiting, and its source is open; if all is pushed, call source.close()"
            )

    def _is_alone(self, stages: list[dict[str, Any]]) -> bool:
        """Whether frames can come from nowhere but this thread."""
        others = [each for each in self._sources.values() if each.is_open and each.pushers != {threading.get_ident()}]
        kinds = {
            each["type"]
            for each in stages
            if each["type"].endswith("_source") or each["frames_out"] > 0 == each["frames_in"]
        }
        # The pipeline's own threads are listed as dummies once a stage has logged.
        threads = [each for each in threading.enumerate() if not isinstance(each, threading._DummyThread)]
        return not others and kinds == {"app_source"} and threads == [threading.current_thread()]
