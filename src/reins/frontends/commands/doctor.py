"""`reins doctor`: what works here, and the fix for what does not. Only `--live` asks the model."""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from reins import hooks
from reins.core.errors import ReinsError
from reins.core.options import Options
from reins.core.text import printable
from reins.frontends.findings import Finding
from reins.frontends.flags import add_plugin_dir, root_of
from reins.frontends.live_check import check_live
from reins.frontends.set_up_check import check_set_up
from reins.models.embedded import is_ready
from reins.models.endpoints import endpoint_for, shown
from reins.models.providers import PROVIDERS
from reins.models.selection import initial_model, require_usable
from reins.settings import Settings, load_settings, variables
from reins.settings.files import MANAGED_VARIABLE
from reins.tools.grep import NO_RIPGREP, find_ripgrep
from reins.tools.mcp.sources import find_servers
from reins.workspace.confinement import Confinement
from reins.workspace.environment import secret_names
from reins.workspace.places import state_home
from reins.workspace.programs import find_program
from reins.workspace.shell import Shell

NO_GIT = (
    "git is not installed, and undo and verdicts need it. "
    "Install it with `apt install git` or `brew install git`."
)
_MODEL_OPTIONS = ("model", "context_window", "effort", "temperature", "text_tools")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-C", dest="cwd", default=".", metavar="DIR", help="the project's folder")
    parser.add_argument(
        "--model", metavar="PROVIDER/NAME", help="default: the one a task would use"
    )
    parser.add_argument("--base-url", metavar="URL", help="the model's server")
    add_plugin_dir(parser.add_argument)
    parser.add_argument(
        "--live", action="store_true", help="send the model one small request with a tool"
    )


def main(args: argparse.Namespace) -> int:
    findings = asyncio.run(
        examine(root_of(args), args.model, args.base_url, args.live, args.plugin_dir)
    )
    print(render(findings))
    return int(any(finding.state == "fix" for finding in findings))


async def examine(
    root: Path,
    model: str | None = None,
    base_url: str | None = None,
    live: bool = False,
    plugin_dir: Sequence[str] = (),
) -> list[Finding]:
    """Check the model, the sandbox, the programs that Reins needs, and the settings."""
    try:
        settings = load_settings(root, flags=Options(plugin_dir=plugin_dir))
        variables.export(settings.exports)
        about_settings = _check_settings(root, settings) + await check_set_up(root, settings)
    except ReinsError as error:
        settings, about_settings = Settings(), [Finding("settings", "fix", str(error))]
    return [
        *await _check_model(settings, model, base_url, live),
        await _check_sandbox(root, settings),
        _check_program("git", find_program("git", root), NO_GIT),
        _check_program("ripgrep", find_ripgrep(root), NO_RIPGREP),
        *about_settings,
        *_check_secrets(settings),
    ]


def render(findings: list[Finding]) -> str:
    return "\n".join(
        f"{finding.state:<5} {finding.topic:<9} "
        + printable(finding.text).replace("\n", "\n" + " " * 16)
        for finding in findings
    )


async def _check_model(
    settings: Settings, asked: str | None, base_url: str | None, live: bool
) -> list[Finding]:
    chosen = {name: value for name, value in settings.options.items() if name in _MODEL_OPTIONS}
    options = Options(**chosen, base_url=base_url or settings.options.get("base_url"))
    try:
        model = initial_model(asked, options, settings, [])
        require_usable(model, options, settings)
        ready = _readiness(model.name, options.base_url, settings, live)
        if not live:
            return [ready]
        if ready.state != "ok":  # the embedded model is never downloaded unasked
            return [Finding("model", "fix", f"{ready.text}; run one before --live")]
        return [ready, *await check_live(model, options, settings)]
    except ReinsError as error:
        return [Finding("model", "fix", str(error))]


def _readiness(name: str, base_url: str | None, settings: Settings, live: bool) -> Finding:
    provider = name.partition("/")[0]
    if provider in PROVIDERS:
        endpoint = endpoint_for(name, base_url, settings.headers)
        key = "no key"
        if endpoint.source:
            key = f"key from {endpoint.source}"
        if endpoint.headers:
            key += f", with the headers {', '.join(endpoint.headers)}"
        server = shown(endpoint.base_url)
        untried = "" if live else " (no request was sent; --live sends one)"
        return Finding("model", "ok", f"{name} at {server}, {key}{untried}")
    if provider == "local" and not is_ready(name):
        return Finding("model", "note", f"{name} is fetched by the first task that uses it")
    return Finding("model", "ok", name)


async def _check_sandbox(root: Path, settings: Settings) -> Finding:
    """Run a command the way a task would, since more can go wrong than the probe tries."""
    try:
        state_home().mkdir(mode=0o700, parents=True, exist_ok=True)
        files = tempfile.TemporaryDirectory(dir=state_home())
    except OSError as error:
        return Finding("sandbox", "fix", f"{error}. Set REINS_HOME to a folder that you can write.")
    with files:
        shell = Shell(root, Path(files.name))
        try:
            await shell.run("true", Confinement(), timeout=30)
        except ReinsError as error:
            meanwhile = "the mode is acceptEdits"
            if lock := settings.locks.needs_sandbox:
                meanwhile = f"Reins does not start, because of {lock}"
            return Finding("sandbox", "fix", f"{error} Until then, {meanwhile}.")
        finally:
            await shell.close()
    kind = "Seatbelt" if sys.platform == "darwin" else "bubblewrap"
    return Finding("sandbox", "ok", f"{kind}; a probe could not get out of it")


def _check_program(name: str, path: str | None, fix: str) -> Finding:
    if path is None:
        return Finding(name, "fix", fix)
    try:
        process = subprocess.run(
            [path, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=30,
        )
    except (OSError, subprocess.SubprocessError):
        return Finding(name, "fix", f"`{path} --version` fails. Install {name} again.")
    version = process.stdout.decode(errors="replace").partition("\n")[0]
    return Finding(name, "ok", f"{version} ({path})")


def _check_settings(root: Path, settings: Settings) -> list[Finding]:
    servers = find_servers(root, settings, settings.options.get("mcp_config", ()))
    notes = [*settings.warnings, *hooks.unsupported(settings), *servers.warnings]
    names = ", ".join(f"{entry.name} ({entry.file})" for entry in servers.entries)
    files = ", ".join(settings.files) or "no files; the defaults apply"
    if os.environ.get(MANAGED_VARIABLE):
        files += f"\n{MANAGED_VARIABLE} is set, so this machine's managed settings are not read"
    return [
        Finding("settings", "ok", files),
        *(Finding("settings", "note", note) for note in notes),
        *([Finding("servers", "ok", f"{names}; none was started")] if names else []),
    ]


def _check_secrets(settings: Settings) -> list[Finding]:
    given = {name: value for name, value in os.environ.items() if name != variables.KEY_HELPER}
    names = ", ".join(secret_names(given | settings.env, settings.pass_env))
    if not names:
        return []
    text = f"commands do not get {names}; the pass_env setting lets one through"
    return [Finding("secrets", "ok", text)]
