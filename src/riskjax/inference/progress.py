"""The progress bar."""

import sys

from tqdm import tqdm


def progress_bar(show: bool | None, total: int = 1, label: str = "compiling") -> tqdm:
    """On standard error. `None` shows it on a terminal or in a notebook."""
    show = sys.stderr.isatty() or "ipykernel" in sys.modules if show is None else show
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    return tqdm(total=total, desc=label, disable=not show, leave=False, bar_format=layout)
