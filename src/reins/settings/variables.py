"""Claude Code's `env`, `model` and `apiKeyHelper`, as environment variables.

Commands, hooks and servers are handed `env`. The variables that say where a model is are also put
into this process's environment, since that is where the clouds' own libraries look.
"""

import json
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from reins.settings.files import Layer
from reins.workspace.environment import secret_names

KEY_HELPER = "REINS_API_KEY_HELPER"
# The variables that Reins itself, or a cloud's library, acts on.
_READ = (
    r"ANTHROPIC_(API_KEY|AUTH_TOKEN|BASE_URL|CUSTOM_HEADERS|MODEL|DEFAULT_[A-Z]+_MODEL)"
    r"|ANTHROPIC_(\w+_BASE_URL|FOUNDRY_\w+|VERTEX_\w+)"
    r"|CLAUDE_CODE_(USE|SKIP)_(BEDROCK|MANTLE|VERTEX|FOUNDRY)(_AUTH)?"
    r"|CLAUDE_CODE_API_KEY_HELPER_TTL_MS|MCP_(TOOL_)?TIMEOUT"
    r"|(AWS|AZURE|GOOGLE|GCLOUD|CLOUD_ML|CLOUDSDK|VERTEX_REGION)_\w+"
    r"|(?i:(HTTPS?|ALL|NO)_PROXY)|NODE_EXTRA_CA_CERTS|SSL_CERT_FILE|(REQUESTS|CURL)_CA_BUNDLE"
)
# Those that look as if they were meant to steer Claude Code.
_CLAUDES = (
    r"(CLAUDE|ANTHROPIC|DISABLE|OTEL|MCP|BASH_(DEFAULT|MAX)|MAX_(THINKING|MCP))_\w+"
    r"|API_TIMEOUT_MS|ENABLE_(TOOL_SEARCH|LSP_TOOLS?|PROMPT_CACHING\w*)|USE_BUILTIN_RIPGREP"
)

_exported: dict[str, tuple[str, str | None]] = {}  # by name: the value set, and the one before it
_claimed = False


def claim_process() -> None:
    """Say that this process works in one folder only, whose settings may thus steer it."""
    global _claimed
    _claimed = True


def for_process(layers: list[Layer], warnings: list[str]) -> dict[str, str]:
    """The variables to `export`. A process that may serve other folders takes no project's."""
    if _claimed:
        return _for_reins(layers)
    for layer in layers:
        if layer.folder and _for_reins([layer]):
            warnings.append(
                f"{layer.name}: a project's `model`, `apiKeyHelper` and `env` choose the provider "
                "only for the `reins` command, and not in an editor or a Python program."
            )
    return _for_reins([layer for layer in layers if layer.folder is None])


def env_of(layers: list[Layer]) -> dict[str, str]:
    """The `env` tables, merged."""
    return {
        name: value if isinstance(value, str) else json.dumps(value)
        for layer in layers
        for name, value in layer.claude.get("env", {}).items()
    }


def _for_reins(layers: list[Layer]) -> dict[str, str]:
    """The variables with which these files steer Reins itself, and choose its model and key."""
    found = {name: value for name, value in env_of(layers).items() if re.fullmatch(_READ, name)}
    if found.get("ANTHROPIC_AUTH_TOKEN"):  # or the shell's key would go to this token's gateway
        found.setdefault("ANTHROPIC_API_KEY", "")
    model = ""
    for layer in layers:
        model = layer.claude.get("model", model)
        if helper := layer.claude.get("apiKeyHelper"):
            # The user's own must not load code from whichever project Reins is started in.
            folder = shlex.quote(str(layer.folder or Path.home()))
            found[KEY_HELPER] = f"export CLAUDE_PROJECT_DIR={folder}; cd {folder} || exit\n{helper}"
    if model and not _inherited("ANTHROPIC_MODEL"):
        found.setdefault("ANTHROPIC_MODEL", model)
    return found


def notices(layer: Layer, pass_env: tuple[str, ...]) -> list[str]:
    """A sentence for the variables of this file that do less than they do in Claude Code."""
    env = {n: value for n, value in env_of([layer]).items() if not re.fullmatch(_READ, n)}
    found = []
    if names := [name for name in env if re.fullmatch(_CLAUDES, name)]:
        found.append(f"{layer.name}: Reins passes on, but does not act on, {', '.join(names)}.")
    if names := secret_names(env, pass_env):
        found.append(
            f"{layer.name}: commands do not get {', '.join(names)} from `env`, as that looks "
            "secret. The pass_env setting lets one through."
        )
    return found


def holds_secrets(layer: Layer) -> bool:
    return bool(layer.values.get("headers") or secret_names(env_of([layer]), ()))


def export(variables: Mapping[str, str]) -> None:
    """Put these into this process's environment, in place of those that the last call put there."""
    before = {name: _inherited(name) for name in (*_exported, *variables)}
    for name, value in {**before, **variables}.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    _exported.clear()
    _exported.update({name: (value, before[name]) for name, value in variables.items()})


def _inherited(name: str) -> str | None:
    """The value that a variable would have without `export`."""
    value = os.environ.get(name)
    if name in _exported and _exported[name][0] == value:
        return _exported[name][1]
    return value
