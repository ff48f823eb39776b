"""The time that one record's check may take: within the limits on size, a few kilobytes can ask for days."""

import time

from replay.errors import CannotCheck

HOURS = 24.0


class Deadline:
    """Reading a file checks it. So must every loop that can run long without reading one."""

    def __init__(self, hours: float = HOURS) -> None:
        self.hours, self._end = hours, time.monotonic() + 3600 * hours

    def check(self) -> None:
        if time.monotonic() >= self._end:
            problem = f"its check did not finish in {self.hours:g} hours; to allow more, give --hours"
            raise CannotCheck("limit", "the record", problem)
