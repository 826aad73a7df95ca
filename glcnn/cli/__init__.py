"""The `glcnn` command: arguments in, text and pictures out."""

import sys

from glcnn.cli.app import app
from glcnn.cli.terminal import report
from glcnn.errors import GlcnnError


def main(arguments: list[str] | None = None) -> None:
    """Always ends in SystemExit: 0, 1 for a job that failed, 2 for a wrong command line."""
    try:
        app(arguments, prog_name="glcnn")
    except (GlcnnError, OSError) as error:
        report(error)
        sys.exit(1)
    except MemoryError:
        report("out of memory")
        sys.exit(1)
