"""A key that a command prints, as with Claude Code's `apiKeyHelper`."""

import subprocess
import threading
import time

from reins.core.errors import ModelError
from reins.core.text import shorten
from reins.models.variables import text_of

LIFETIME = 300.0  # seconds
TIMEOUT = 120.0  # time enough to unlock a password manager


class KeyHelper:
    """A `clouds.Sign`. The command runs for the first request, and again when its key is old."""

    def __init__(self, command: str) -> None:
        self._command = command
        self._lock = threading.Lock()
        self._key, self._expires = "", 0.0
        self._was_refused = False

    def __call__(self, url: str, headers: dict[str, str], body: bytes) -> dict[str, str]:
        with self._lock:
            if time.monotonic() >= self._expires:
                self._key = self._run()
                self._expires = time.monotonic() + _lifetime()
            return {"authorization": f"Bearer {self._key}", "x-api-key": self._key}

    def accepted(self) -> None:
        self._was_refused = False

    def refused(self) -> bool:
        """Forget the key. Return whether to try a new one, which is so once in a row."""
        self._expires = 0.0
        is_first, self._was_refused = not self._was_refused, True
        return is_first

    def _run(self) -> str:
        try:
            done = subprocess.run(
                ["/bin/sh", "-c", self._command],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=TIMEOUT,
            )
        except subprocess.TimeoutExpired:
            raise ModelError(f"apiKeyHelper gave no key within {TIMEOUT:g} s.") from None
        if done.returncode:
            said = shorten(done.stderr.decode(errors="replace").strip(), 300)
            raise ModelError(f"apiKeyHelper exited {done.returncode}. {said}".strip())
        key = done.stdout.decode("utf-8-sig", errors="replace").strip()
        if not (key and key.isascii() and key.isprintable()):
            raise ModelError("apiKeyHelper must print the key on one line, and nothing else.")
        return key


def _lifetime() -> float:
    given = text_of("CLAUDE_CODE_API_KEY_HELPER_TTL_MS")
    return int(given) / 1000 if given.isdecimal() else LIFETIME
