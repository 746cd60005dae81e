"""Keyrings for tests, so that the machine's own is never opened. `env_for` chooses one."""

import json
from pathlib import Path

from keyring.backend import KeyringBackend
from keyring.errors import KeyringLocked, NoKeyringError


def env_for(kind):
    tests = Path(__file__).parents[1]
    return {"PYTHON_KEYRING_BACKEND": f"support.keyrings.{kind}", "PYTHONPATH": str(tests)}


def contents(home):
    file = home / "keyring.json"
    return json.loads(file.read_text()) if file.exists() else {}


class Working(KeyringBackend):
    priority = 1

    def get_password(self, service, username):
        return contents(Path.home()).get(f"{service}: {username}")

    def set_password(self, service, username, password):
        kept = contents(Path.home()) | {f"{service}: {username}": password}
        (Path.home() / "keyring.json").write_text(json.dumps({k: v for k, v in kept.items() if v}))

    def delete_password(self, service, username):
        self.set_password(service, username, None)


class Absent(Working):
    error = NoKeyringError

    def get_password(self, *_):
        raise self.error

    set_password = get_password


class Locked(Absent):
    error = KeyringLocked


class Forgetful(Working):
    def set_password(self, *_):
        pass
