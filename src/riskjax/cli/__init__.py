"""The `riskjax` command. Exit codes: 0 done, 1 a system error, 2 bad input, 3 not converged, 130 interrupted."""

import atexit
import gc
import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from riskjax.cli import unfinished
from riskjax.cli.arguments import parser
from riskjax.errors import InputError


def _aftermath(arguments: Namespace) -> str:
    out = getattr(arguments, "out", None)
    return "No result was written, and none was changed." + (unfinished.report(out) if out else "")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    if argv is None:
        # Importing and tracing make millions of lasting objects. Searching them for cycles, then and again at
        # exit, would take a tenth of a short fit.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        from riskjax.cli import commands

        return getattr(commands, arguments.command)(arguments)
    except InputError as error:
        print(f"riskjax: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        print(f"riskjax: {error}. {_aftermath(arguments)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"riskjax: interrupted. {_aftermath(arguments)}", file=sys.stderr)
        return 130
