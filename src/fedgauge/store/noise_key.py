"""The secret key from which this user's noise is drawn.

Without a secret, someone who knew all the patients but one could make the file for each outcome of
that patient, and see which one matches.
"""

import logging
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from fedgauge.errors import InputError

logger = logging.getLogger(__name__)

VARIABLE = "FEDGAUGE_NOISE_KEY"
_SHORTEST = 16


def noise_key() -> bytes:
    """Return the key in the environment, or else that in the home folder, which is made once."""
    if given := os.environ.get(VARIABLE):
        if len(given) < _SHORTEST:
            raise InputError(
                f"{VARIABLE} is so short that it could be guessed. Set it to a random text of at "
                f"least {_SHORTEST} characters, or unset it."
            )
        return given.encode()
    fresh = secrets.token_hex(32).encode()
    try:
        path = Path.home() / ".config" / "fedgauge" / "noise.key"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            # Only its owner can read a temporary file, and a link never replaces another key.
            with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as file:
                file.write(fresh)
                with suppress(FileExistsError):
                    os.link(file.name, path)
        return path.read_bytes() or fresh
    except (OSError, RuntimeError) as error:
        logger.warning(
            "The key for the noise cannot be kept (%s), so the same rows will get other noise next "
            "time. Share only one result, or set %s to a long secret.",
            error,
            VARIABLE,
        )
        return fresh
