"""Messages and progress for a person. They go to standard error, leaving standard output to results."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

SECONDS_BETWEEN_LOG_LINES = 10

# Markup is off so that a label such as "[bold]" stays text.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that a label cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def say(message: str) -> None:
    console.print(printable(message))


@contextmanager
def progress(task: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield `advance(steps)`. A terminal gets a bar; a log gets a line now and then."""
    if console.is_terminal:
        with Progress(console=console, transient=True) as bar:
            handle = bar.add_task(task, total=total)
            yield lambda steps: bar.advance(handle, steps)
        return
    done, last_line = 0, time.monotonic()

    def advance(steps: int) -> None:
        nonlocal done, last_line
        done += steps
        if time.monotonic() - last_line > SECONDS_BETWEEN_LOG_LINES:
            say(f"{task}: {done:,} of {total:,}")
            last_line = time.monotonic()

    yield advance


def stages(task: str) -> Callable[[str], None]:
    """Return `begin(stage)`, which stays quiet until the task has proved slow."""
    started = time.monotonic()

    def begin(stage: str) -> None:
        if (seconds := time.monotonic() - started) > SECONDS_BETWEEN_LOG_LINES:
            say(f"{task}, after {seconds:.0f} s: {stage}")

    return begin
