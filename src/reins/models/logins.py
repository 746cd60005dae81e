"""The keys that `reins login` stores, each for one provider at one address.

A login is a file in the state folder, which the model's tools and commands cannot read. The key is
in the system's keyring, or in that file if there is none. So the files say whether there is a key
to look for, and a start without one never loads the keyring.
"""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from reins.core.errors import ReinsError, UsageError
from reins.core.lazy import LazyModule
from reins.workspace.places import state_home

if TYPE_CHECKING:
    import tempfile
else:
    tempfile = LazyModule("tempfile")

SERVICE = "reins"  # the name under which the keyring shows the keys


class Login(Struct, frozen=True):
    provider: str
    url: str
    made: float
    key: str | None = None  # None if the keyring has it

    def __repr__(self) -> str:
        return f"Login({self.provider!r}, {self.url!r})"

    @property
    def account(self) -> str:
        return f"{self.provider} {self.url}"

    @property
    def file(self) -> Path:
        digest = hashlib.sha256(self.account.encode(errors="replace")).hexdigest()
        return _folder() / f"{self.provider}-{digest[:16]}.json"

    @property
    def place(self) -> str:
        """Where the key is kept, for messages."""
        if self.key is None:
            return "the system's keyring"
        return str(self.file)


def _folder() -> Path:
    return state_home() / "logins"


def stored(provider: str | None = None) -> list[Login]:
    """One provider's logins or all, the newest first. A damaged file is no login."""
    found = []
    with suppress(OSError):
        for file in _folder().iterdir():
            with suppress(OSError, ValueError, msgspec.DecodeError):
                login = msgspec.json.decode(file.read_bytes(), type=Login)
                if login.file == file and provider in (None, login.provider):
                    found.append(login)
    return sorted(found, key=lambda login: -login.made)


def key_of(login: Login) -> str:
    """Fetch a login's key. Raises `UsageError` if the keyring will not give it."""
    if login.key is not None:
        return login.key
    import keyring

    try:
        if key := keyring.get_password(SERVICE, login.account):
            return key
        problem = "it is no longer there"
    except Exception as error:  # each backend raises its own kinds
        problem = type(error).__name__
    raise UsageError(
        f"The key for {login.provider} cannot be read from the system's keyring ({problem}). "
        f"Unlock that, or run `reins login {login.provider}` again."
    )


def save(provider: str, url: str, key: str) -> Login:
    """Store a key, in place of any for this provider and address."""
    login = Login(provider, url, time.time())
    if not _put_in_keyring(login, key):
        login = replace(login, key=key)
    try:
        for folder in (state_home(), _folder()):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle, draft = tempfile.mkstemp(dir=_folder())  # only the user can read it
        with open(handle, "wb") as file:
            file.write(msgspec.json.encode(login))
        os.replace(draft, login.file)
    except OSError as error:
        raise ReinsError(f"Cannot save {login.file}: {error.strerror}.") from None
    return login


def _put_in_keyring(login: Login, key: str) -> bool:
    import keyring

    try:
        keyring.set_password(SERVICE, login.account, key)
        return keyring.get_password(SERVICE, login.account) == key  # a disabled one keeps nothing
    except Exception:  # each backend raises its own kinds
        return False


def remove(login: Login) -> bool:
    """Forget a login. Return False if its key is left in a keyring that could not be opened."""
    login.file.unlink(missing_ok=True)
    import keyring

    try:  # also for a key in a file, which may have replaced one while the keyring was locked
        if keyring.get_password(SERVICE, login.account) is not None:
            keyring.delete_password(SERVICE, login.account)
    except Exception:  # each backend raises its own kinds
        return login.key is not None
    return True
