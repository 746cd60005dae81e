"""The keys of a settings file, their types, and which of them an untrusted folder may set."""

from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from msgspec import Meta

from reins.core.actions import Mode
from reins.core.errors import UsageError
from reins.core.evidence import Requirement
from reins.core.lazy import LazyModule
from reins.core.messages import Json

if TYPE_CHECKING:
    import difflib
else:
    difflib = LazyModule("difflib")

VERSION = 1  # of the format. Keys may be added, but none is ever removed or changed.

_Text = Annotated[str, Meta(min_length=1, pattern=r"^[^\x00]*$")]
_Count = Annotated[int, Meta(ge=1)]
_Amount = Annotated[float, Meta(gt=0, le=1e12)]

# Each key's type, and an example for error messages. Most keys are fields of `Options`.
KEYS: dict[str, tuple[Any, str]] = {
    "version": (Annotated[int, Meta(ge=1, le=VERSION)], "1"),
    "model": (_Text, '"ollama/qwen3"'),
    "base_url": (Annotated[str, Meta(pattern="^https?://")], '"http://localhost:8000/v1"'),
    "effort": (_Text, '"high"'),
    "temperature": (Annotated[float, Meta(ge=0, le=2)], "0.2"),
    "context_window": (Annotated[int, Meta(ge=1024)], "32768"),
    "text_tools": (bool, "true"),
    "guided": (bool, "true"),
    "tools": (list[_Text], '["Read", "Grep"]'),
    "mcp_config": (list[_Text], '["servers.json"]'),
    "check": (_Text, '"make test"'),
    "no_check": (bool, "true"),
    "check_retries": (Annotated[int, Meta(ge=0)], "3"),
    "allow_test_changes": (bool, "true"),
    "allow_old_failures": (bool, "true"),
    "require": (Requirement, '"verified" or "proof"'),
    "gates": (list[_Text], '["make lint", "mypy"]'),
    "referee": (bool, "true"),
    "referee_model": (_Text, '"ollama/qwen3"'),
    "max_turns": (_Count, "50"),
    "max_time": (_Amount, "600"),
    "max_budget_usd": (_Amount, "2.5"),
    "attempts": (_Count, "2"),
    "escalate_to": (_Text, '"ollama/qwen3"'),
    "permission_mode": (Mode, '"sandbox", manual, acceptEdits, plan, dontAsk or bypassPermissions'),
    "allow": (list[str], '["Bash(git commit *)"]'),
    "ask": (list[str], '["Bash(git push *)"]'),
    "deny": (list[str], '["Read(.env)"]'),
    "allow_network": (bool, "true"),
    "allow_host": (list[_Text], '["registries", "*.example.com"]'),
    "auto_forward": (bool, "false"),
    "forward": (list[Annotated[int, Meta(ge=1, le=65535)]], "[5432]"),
    "add_dir": (list[_Text], '["../library"]'),
    "pass_env": (list[_Text], '["NPM_TOKEN"]'),
    "models": (dict[str, Json], '{ "chat/mine" = { window = 32768 } }'),
    "headers": (dict[str, dict[str, str]], '{ anthropic = { X-Team = "billing" } }'),
    "hooks": (Json, "{ Stop = [...] }"),
    "no_hooks": (bool, "true"),
}
# These add up across files.
ADDITIVE_KEYS = ("mcp_config", "allow_host", "forward", "add_dir", "pass_env")

_HARMLESS_KEYS = (
    "effort",
    "temperature",
    "text_tools",
    "guided",
    "context_window",
    "check_retries",
)
_LIMITS = ("max_turns", "max_time", "max_budget_usd")
_STRICTEST_FIRST = ("plan", "dontAsk", "manual", "acceptEdits", "sandbox", "bypassPermissions")


def validate(key: str, value: object, file: str, shown_as: str = "") -> Any:
    """Return a setting's value as its type, or raise `UsageError`.

    `shown_as` is the key's name in Claude Code's file, for the message.
    """
    if key not in KEYS:
        raise UsageError(f"{file}: unknown setting `{key}`. {_advice(key)}")
    kind, example = KEYS[key]
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$", f"`{shown_as or key}")
        raise UsageError(
            f"{file}: `{shown_as or key}` is wrong. {problem}. A right value: {example}."
        ) from None


def _advice(key: str) -> str:
    """What to tell someone who wrote this unknown key."""
    if key == "permissions":
        return "Write allow, ask and deny at the top of the file, outside any table."
    if "key" in key.lower():
        return "Keys come from the environment or from `reins login`, never from settings."
    if close := difflib.get_close_matches(key.lower(), KEYS, n=1):
        return f"Did you mean `{close[0]}`?"
    return f"The settings are: {', '.join(KEYS)}."


def is_stricter(key: str, value: Any, user_values: Json) -> bool:
    """Whether a project's value runs nothing and allows no more than the user's settings do."""
    if key in _LIMITS:
        return bool(value <= user_values.get(key, value))
    if key == "permission_mode":
        return _STRICTEST_FIRST.index(value) <= _STRICTEST_FIRST.index(
            user_values.get(key, "sandbox")
        )
    if key == "tools":
        return set(value) <= set(user_values.get(key, value))
    return key in _HARMLESS_KEYS or (not value and key not in ("no_hooks", "gates", "referee"))
