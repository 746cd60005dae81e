"""The settings for judging a change: the user's and the base's, and never the change's own."""

from pathlib import Path

from msgspec.structs import replace

from reins.core.errors import UsageError
from reins.core.options import Options
from reins.core.policy.rules import Rule
from reins.settings import Settings, load_settings
from reins.settings.files import PROJECT_FILES
from reins.settings.locks import Locks
from reins.workspace.snapshots.repository import read

_FILE = ".reins/settings.toml"
# The settings that say what done means. Their commands run confined, so they need no trust.
_VERDICT_KEYS = (
    "check",
    "gates",
    "check_retries",
    "allow_test_changes",
    "allow_old_failures",
    "require",
)
_SANDBOX_KEYS = ("allow_network", "allow_host", "forward", "add_dir")


def settings_of_base(root: Path, folder: Path, given: Options) -> Settings:
    """`folder` holds the base's settings files. What is meant for an agent is left out."""
    try:
        settings = load_settings(root, given.trust, files_in=folder)
        wanted = load_settings(root, True, files_in=folder).options
    except UsageError as error:
        if not str(error).startswith(PROJECT_FILES):
            raise
        raise UsageError(
            f"In the base, {error} A change is judged by its base's settings, so commit the "
            "mended file first, and give that commit as --base."
        ) from None
    settings.locks.require_flags(given)
    options = settings.options | {key: wanted[key] for key in _VERDICT_KEYS if key in wanted}
    for key in ("no_check", "tools"):
        options.pop(key, None)
    rules = tuple(filter(_limits_the_sandbox, settings.rules))
    warnings = []
    if ignored := [key for key in _SANDBOX_KEYS if wanted.get(key) != options.get(key)]:
        warnings.append(f"The base's `{ignored[0]}` needs trust, and is ignored. Pass --trust.")
    if read(root / _FILE) != read(folder / _FILE):
        warnings.append(
            f"{_FILE} is not as in the base, and only the base's counts. "
            "To try another check, pass --check or --gate."
        )
    return replace(
        settings, options=options, rules=rules, hooks=(), locks=Locks(), warnings=tuple(warnings)
    )


def _limits_the_sandbox(rule: Rule) -> bool:
    """Whether a rule keeps the check from a path, or from a host that `allow_host` covers."""
    if rule.tool == "Host":
        return rule.effect != "allow"
    return rule.effect == "deny" and bool(rule.areas)
