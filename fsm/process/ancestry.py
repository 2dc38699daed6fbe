"""What this process was started under."""

import os
from contextlib import suppress

import psutil


def inherited(variable: str, value: str) -> bool:
    """Whether this process or an ancestor has the variable, so that dropping it on the way changes nothing."""
    if os.environ.get(variable) == value:
        return True
    with suppress(psutil.Error):
        for ancestor in psutil.Process().parents():
            with suppress(psutil.Error, OSError):  # another user's
                if ancestor.environ().get(variable) == value:
                    return True
    return False
