"""The `capsule` command. Each command imports its work only when it runs, so that `--help` is quick."""

import sys

from capsule.errors import CapsuleError


def main() -> None:
    from capsule.cli.app import app

    try:
        app(prog_name="capsule")
    except CapsuleError as error:
        from capsule.terminal import say

        say(f"Error: {error}")
        sys.exit(2)
    except MemoryError:
        print("Error: Out of memory. Use fewer rows or columns, or a larger machine.", file=sys.stderr)
        sys.exit(2)
