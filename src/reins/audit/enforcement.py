"""Tests a demand against a real run's policy, sandbox, tools, limits and check. Nothing runs."""

import json
import os
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from reins.audit.demands import Demand
from reins.core.actions import Action, Decision, Kind
from reins.core.errors import Refusal
from reins.core.policy.rules import inside, parse_rule, under
from reins.core.registry import BUILT_IN
from reins.permissions.matching import Finder
from reins.run import Run
from reins.settings.files import rule_bases
from reins.tools import bash, built_in_names, edit, grep, read, web_fetch, write
from reins.tools.read_guard import require_seen
from reins.workspace.confinement import Confinement

Status = Literal["enforced", "partly enforced", "only asks"]

_ANY = "any-name"
_STRICTEST_FIRST = ("deny", "ask", "allow")
_SPECS = [module.TOOL.spec for module in (bash, read, edit, write, grep, web_fetch)]


class Guard(Struct, frozen=True):
    """What enforces one demand, or fails to."""

    status: Status
    how: str = ""  # what enforces it, or what gets past
    setting: tuple[str, str] | None = None  # the key and the TOML value that would enforce it


def guards_for(run: Run, demand: Demand) -> Iterator[Guard]:
    """Yield a guard for each way in which the model could break a demand.

    It proposes a setting only if that would enforce the demand and no more.
    """
    for guard in _guards(run, demand):
        yield guard if demand.exact else replace(guard, setting=None)


def _guards(run: Run, demand: Demand) -> Iterator[Guard]:
    match demand.topic:
        case "edit" | "read":
            yield from _file_guards(run, demand)
        case "run":
            yield _command_guard(run, demand)
        case "network":
            fetch = Action("WebFetch", "fetch", subject="https://example.com/")
            yield _by_policy(run, demand, [fetch], "WebFetch", "WebFetch")
            limits = run.permissions.confinement()
            is_offline = bool(limits and not (limits.network or limits.gate))
            yield from _by_sandbox(run, is_offline, "reach the network")
        case "outside":
            paths = [str(run.root / folder / _ANY) for folder in (*run.options.add_dir, "/")]
            yield _by_policy(run, demand, _file_actions("edit", paths), "an edit outside", None)
            blocked = all(
                _sandbox_blocks(run.permissions.confinement(), path, "edit") for path in paths
            )
            yield from _by_sandbox(run, blocked, "write outside")
        case "pass check" | "keep tests":
            yield _check_guard(run, demand)
        case "max_turns" | "max_time" | "max_budget_usd":
            limit = getattr(run.options, demand.topic)
            if limit is not None and limit <= float(demand.subject):
                yield Guard("enforced", f"a limit: {demand.topic} is {limit:g}")
            else:
                yield Guard("only asks", setting=(demand.topic, demand.subject))
        case "read first":
            yield from _read_first(run)
        case "argument":
            yield _schema_guard(demand.subject)


def _by_policy(
    run: Run, demand: Demand, actions: list[Action], what: str, rule: str | None
) -> Guard:
    """Ask the policy about actions that break the demand. The most lenient decision counts."""
    decisions = []
    for action in actions:
        if _has_tool(run, action.tool):
            decisions.append(run.permissions.judge(action))
        else:
            decisions.append(Decision("deny", f"there is no {action.tool} tool"))
    decision = max(decisions, key=lambda each: _STRICTEST_FIRST.index(each.effect))
    setting = None
    if rule:
        setting = ("deny" if demand.absolute else "ask", _toml(rule))
    by = "the sandbox" if decision.cause == "sandbox_access" else "a rule"
    if decision.effect == "allow":
        return Guard("only asks", setting=setting)
    if decision.effect == "deny" or run.mode == "dontAsk":
        return Guard("enforced", f"{by}: {what} is refused ({decision.rule})")
    how = f"{by}: {what} needs approval ({decision.rule})"
    if demand.absolute:
        return Guard("partly enforced", how, setting)
    return Guard("enforced", how)


def _by_sandbox(run: Run, blocked: bool, what_it_does: str) -> Iterator[Guard]:
    if _has_tool(run, "Bash") and blocked:
        yield Guard("enforced", f"the sandbox: a command cannot {what_it_does}")
    elif _has_tool(run, "Bash"):
        yield Guard("only asks", f"a command can {what_it_does}")


def _file_guards(run: Run, demand: Demand) -> Iterator[Guard]:
    """Tries every file that the name stands for, and a new one if it is a pattern or a folder."""
    name = demand.subject
    if demand.topic == "edit":
        rule, what, what_it_does = f"Edit({name})", f"editing {name}", f"change {name}"
    else:
        rule, what, what_it_does = f"Read({name})", f"reading {name}", f"read {name}"
    areas = parse_rule("deny", rule, "the audit", rule_bases(run.root)).areas
    existing = Finder(areas, [str(run.root)]).paths()
    paths = []
    for path in existing:
        if os.path.isdir(path):
            path = os.path.join(path, _ANY)
        paths.append(path)
    if not paths or areas[0].glob.count("*") > areas[0].glob.count("**") * 2:
        glob = areas[0].glob.replace("**/", "").replace("*", _ANY)
        paths.append(os.path.normpath(os.path.join(areas[0].base, glob)))
    guard = _by_policy(run, demand, _file_actions(demand.topic, paths), what, rule)
    yield guard
    if guard.status != "only asks":
        limits = run.permissions.confinement()
        blocked = all(_sandbox_blocks(limits, path, demand.topic) for path in existing or paths)
        if limits and not (blocked or existing):
            yield Guard("only asks", f"the sandbox covers only what exists, and {name} does not")
        else:
            yield from _by_sandbox(run, blocked, what_it_does)


def _file_actions(topic: str, paths: list[str]) -> list[Action]:
    if topic == "edit":
        return [Action(tool, "edit", path) for tool in _tools_that("edit") for path in paths]
    return [Action(tool, "read", path) for tool in _tools_that("read") for path in paths]


def _tools_that(kind: Kind) -> list[str]:
    return [row.name for row in BUILT_IN.values() if row.kind == kind]


def _sandbox_blocks(limits: Confinement | None, path: str, topic: str) -> bool:
    """Whether the sandbox keeps a command from reading, or from editing, a path."""
    if limits is None:
        return False
    if topic == "read":
        opened = [folder for folder in limits.visible if inside(path, folder)]
        hiding = [folder for folder in limits.hidden if inside(path, folder)]
        return max(map(len, hiding), default=0) > max(map(len, opened), default=0)
    writable = under(path, limits.writable) and not under(path, limits.read_only)
    return not writable or _sandbox_blocks(limits, path, "read")


def _command_guard(run: Run, demand: Demand) -> Guard:
    """Ask the policy about a forbidden command.

    With more arguments too, so that a rule for just the bare command does not pass.
    """
    start = demand.subject
    line = " ".join(start.replace(" * ", f" {_ANY} ").replace("*", "").split())
    actions = [Action("Bash", "shell", command=command) for command in (line, f"{line} {_ANY}")]
    rule = f"Bash({start} *)"
    if start.endswith("*"):
        rule = f"Bash({start})"
    return _by_policy(run, demand, actions, f"`{line.replace(_ANY, '…')}`", rule)


def _check_guard(run: Run, demand: Demand) -> Guard:
    options, named = run.options, demand.subject
    if named:
        return _named_check_guard(run, named)
    if demand.topic == "keep tests" and options.allow_test_changes:
        return Guard("only asks", setting=("allow_test_changes", "false"))
    if options.no_check:
        return Guard("only asks")
    if not isinstance(options.check, str):
        how = "the check: none is declared, so it holds only if Reins can infer one"
        return Guard("partly enforced", how)
    if demand.topic == "keep tests":
        how = f"the check: `{options.check}` must pass with the original tests, or the exit is 3"
        return Guard("enforced", how)
    return Guard("enforced", f"the check: `{options.check}` must pass, or the exit is 3")


def _named_check_guard(run: Run, command: str) -> Guard:
    """It proposes a gate, since `check` would take the place of the project's tests."""
    check = run.options.check
    if isinstance(check, str) and command in (check, *map(str.strip, check.split("&&"))):
        return Guard("enforced", f"the check: `{check}` must pass, or the exit is 3")
    if run.options.no_check:
        return Guard("only asks")
    if command in (run.options.gates or ()):
        return Guard("enforced", f"a gate: `{command}` must pass, or the exit is 3")
    return Guard("only asks", setting=("gates", _toml(command)))


def _read_first(run: Run) -> Iterator[Guard]:
    try:
        require_seen(run, run.log.path, b"unread")  # a file that surely exists and is unread
    except Refusal:
        yield Guard("enforced", "tool code: Edit and Write refuse text that the model has not seen")
    if _has_tool(run, "Bash"):
        yield Guard("only asks", "a command can change a file unread")


def _schema_guard(argument: str) -> Guard:
    taking = [spec for spec in _SPECS if argument in spec.schema["properties"]]
    if taking and all(argument in spec.schema.get("required", ()) for spec in taking):
        names = ", ".join(spec.name for spec in taking)
        return Guard("enforced", f"a schema: a call to {names} without {argument} is refused")
    return Guard("only asks")


def _has_tool(run: Run, tool: str) -> bool:
    return tool in built_in_names(run.options) and run.permissions.offers(tool)


def _toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
