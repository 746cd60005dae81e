"""Lets an allowed git command do all that it would do outside the sandbox, or refuses it whole.

Git goes on when it cannot write a file, and may even exit 0. So before it starts, Reins works out
whether it would meet one of the sandbox's limits: the rest of the checkout, a protected file or the
configuration. If so, that limit is lifted for the one command, provided that nothing but git runs
in it and that each protected file gets a version of the user's.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from msgspec import Struct
from msgspec.structs import replace

from reins.core.actions import Action
from reins.core.errors import Refusal
from reins.core.policy import git_calls
from reins.core.policy.facts import PROTECTED_NAMES
from reins.core.policy.git_calls import Call
from reins.core.policy.rules import inside, under
from reins.core.shell.parse import Script, parse
from reins.core.text import shorten
from reins.permissions.rights import Rights
from reins.workspace.confinement import Confinement
from reins.workspace.git import programs
from reins.workspace.git.asking import Git, Version
from reins.workspace.git.authorship import Authorship
from reins.workspace.git.contents import (
    files_at,
    links_in,
    protected_in,
    uncommitted,
    untouched_since_conflict,
    versions_of,
)
from reins.workspace.git.forecast import NEW, Forecast, forecast
from reins.workspace.snapshots.repository import Repository, find_repository

_FULL = 'set access to "full", or ask the user to run it'
_ASK = "Ask the user to run it"


class Lifted(Struct, frozen=True):
    """The limits of a git command, and the variables without which they would not be safe."""

    limits: Confinement
    variables: Mapping[str, str] = {}
    opened: tuple[str, ...] = ()  # protected paths that it may write; they need a `Review`
    config: str = ""  # the configuration file, if it may write that; it needs a `ConfigReview`
    whole_checkout: bool = False  # it may write to the other packages too
    may_commit: bool = True
    fetches: bool = False  # what it fetches comes from one of the user's remotes


def lift(
    action: Action,
    limits: Confinement,
    rights: Rights,
    repository: Repository,
    jobs: Sequence[Confinement],
) -> Lifted:
    """Widen the limits as far as the command's git needs. Raises `Refusal` if they cannot be.

    `jobs` are the limits of the processes that still run.
    """
    script = parse(action.command, action.cwd, rights.places.home)
    top, git = str(repository.top), Git(repository.top, repository)
    calls = [call for call in git_calls.calls_of(script, action.cwd) if _is_in(repository, call)]
    forecasts = [
        forecast(call, Git(Path(call.folder), repository), repository, limits.hidden)
        for call in calls
    ]
    versions = {version for each in forecasts for version in each.versions}
    paths = sorted({os.path.normpath(f"{top}/{name}") for name, _ in versions})
    _require_none_denied(paths, calls, limits, rights)
    if limits.whole_host:
        may_commit, fetches = syncing(action, rights, repository)
        return Lifted(limits, may_commit=may_commit, fetches=fetches)
    _require_no_new_setup(calls, limits)
    _require_known_revisions(calls, forecasts)

    guards = _guards(git, repository, limits, rights)
    protected = {path: guard for path in paths if (guard := _guard_of(path, top, guards, limits))}
    opened = tuple(sorted(set(protected.values())))
    outside = [path for path in paths if not under(path, limits.writable)]
    config = []
    if any(each.sets_branch for each in forecasts):
        config = [os.path.realpath(repository.common / "config")]
    if not (needed := [*protected, *outside, *config]):
        return Lifted(limits)

    need = f"change {_listed(needed, rights)}, which the sandbox keeps read-only"
    if outside and Path.home().resolve().is_relative_to(top):
        _refuse(need, f"The repository holds the home folder, so {_FULL}")
    _require_git_alone(action, script, calls, need)
    if program := next(programs.started_programs(calls, git, repository, limits.writable), None):
        _refuse(need, f"It would also run {program}, which must not get that right. So {_FULL}")
    if running := [path for path in protected if path in rights.scripts]:
        _refuse(f"change {_listed(running, rights)}, which this session runs", _ASK)
    # A mount sits on a file, so it no longer holds once git has replaced that file.
    if any(path in job.read_only for job in jobs for path in (*opened, *config)):
        _refuse(need, "A process that still runs could then write there too. End it first")
    # Git writes its own files through a link, and the model chooses the text of some of them.
    if link := next(links_in(os.path.realpath(repository.common), limits.read_only), None):
        _refuse(need, f"Git could write through the link {link}. Remove it, or {_FULL}")
    if outside:
        _require_no_lost_work(git, calls, forecasts, limits, rights)
    _require_users(repository, [v for v in versions if f"{top}/{v[0]}" in protected], need)

    writable = (*limits.writable, *([top] if outside else []))
    if outside:
        guards += protected_in(top, (*limits.writable, *opened))
    # A guard may lie inside another, as `.claude/settings.json` does. All on the way must open.
    passed = [guard for guard in guards if any(inside(path, guard) for path in protected)]
    closed = {*limits.read_only, *guards} - {*opened, *passed, *config}
    closed |= {*rights.unwritable.paths(), *rights.scripts}
    # Other agents' worktrees are there, and no commit holds them.
    closed |= set(filter(os.path.isdir, (f"{path}/worktrees" for path in opened)))
    read_only = tuple(sorted(path for path in closed if under(path, writable)))
    wider = replace(limits, writable=writable, read_only=read_only)
    return Lifted(wider, _pinning(repository, writable), opened, "".join(config), bool(outside))


def syncing(action: Action, rights: Rights, repository: Repository) -> tuple[bool, bool]:
    """Whether a line with `full` access may commit, and whether what it fetches is the user's."""
    script = parse(action.command, action.cwd, rights.places.home)
    calls = list(git_calls.calls_of(script, action.cwd))
    own = [call for call in calls if _is_in(repository, call)]
    fetches = _fetches_from_others(script, own, Git(repository.top, repository))
    return any(call.writes for call in calls), fetches


def _require_none_denied(
    paths: Sequence[str], calls: Sequence[Call], limits: Confinement, rights: Rights
) -> None:
    barred = [path for path in limits.hidden if not inside(str(rights.root), path)]
    barred += rights.unwritable.paths()
    if denied := [path for path in paths if under(path, barred)]:
        way = "Leave it out, as in `-- . ':!FILE'`, or ask the user to run it"
        if any(call.name == "pull" for call in calls):
            way = "Use `git fetch`, and then `git merge` or `git rebase`"
        _refuse(f"change {_listed(denied, rights)}, which a deny rule guards", way)


def _require_no_new_setup(calls: Sequence[Call], limits: Confinement) -> None:
    """Refuse the commands for which no limit is lifted, and which would stop halfway."""
    for call in calls:
        if git_calls.reconfigures(call):
            _refuse("change its configuration, which is read-only here", f"To do so, {_FULL}")
        if call.name == "worktree" and not _stays_inside(call, limits):
            _refuse("change a worktree outside the workspace", f"Make one in $TMPDIR, or {_FULL}")


def _require_known_revisions(calls: Sequence[Call], forecasts: Sequence[Forecast]) -> None:
    """Refuse a revision that the line itself may make, because its files cannot be foreseen."""
    for index, each in enumerate(forecasts):
        if each.unknown and any(call.writes for call in calls[:index]):
            raise Refusal(
                f"Nothing ran, because `{shorten(each.unknown[0], 120)}` names no commit yet, so "
                f"Reins cannot tell which files `git {calls[index].name}` would write. "
                "Run the git commands apart, each in a call of its own."
            )


def _fetches_from_others(script: Script, calls: Sequence[Call], git: Git) -> bool:
    """Whether the line fetches, and only from configured remotes outside this checkout."""
    if not (names := git_calls.fetched_remotes(script, calls)):
        return False
    if "" in names:
        branch = git.ask("branch", "--show-current")
        default = git.config.get(f"branch.{branch}.remote", "origin")
        names = [name or default for name in names]
    urls = [git.config.get(f"remote.{name}.url", ".").removeprefix("file://") for name in names]
    places = (os.path.realpath(git.folder / url) for url in urls if ":" not in url)
    return not any(inside(place, str(git.folder)) for place in places)


def _is_in(repository: Repository, call: Call) -> bool:
    """Whether the call works on this repository, and not on one inside it or elsewhere."""
    found = find_repository(Path(os.path.realpath(call.folder)))
    return os.path.isdir(call.folder) and found is not None and found.top == repository.top


def _stays_inside(call: Call, limits: Confinement) -> bool:
    """Whether a `git worktree` can write the folder that it names. To `prune`, hidden is gone."""
    action, *words = call.operands or call.words[:1]
    if action.text not in ("add", "move", "remove"):
        return action.text != "prune"
    folders = [os.path.normpath(os.path.join(call.folder, w.text)) for w in words[:1] if w.plain]
    return all(under(folder, (*limits.writable, "/tmp", "/var/tmp")) for folder in folders)


def _guards(git: Git, repository: Repository, limits: Confinement, rights: Rights) -> list[str]:
    """What would be protected if the workspace were the whole checkout, and what steers git."""
    folders = [up for up in rights.root.parents if up.is_relative_to(repository.top)]
    found = [str(folder / name) for folder in folders for name in PROTECTED_NAMES]
    found += [os.path.realpath(path) for path in found]
    steering = (programs.hooks_folder(git, repository), *git.config_files())
    found += [path for path in map(os.path.realpath, steering) if not under(path, limits.writable)]
    found += rights.places.protected
    return [
        path
        for path in found
        if path not in limits.writable and not under(path, map(str, rights.git))
    ]


def _guard_of(path: str, top: str, guards: Sequence[str], limits: Confinement) -> str | None:
    """The outermost protected path that the sandbox holds this one under, or would."""
    found = [guard for guard in guards if inside(path, guard)]
    if not under(path, limits.writable):
        folders = (up for up in (Path(path), *Path(path).parents) if up.parent.is_relative_to(top))
        found += [str(up) for up in folders if up.name.lower() in PROTECTED_NAMES]
    return min(found, key=len, default=None)


def _require_git_alone(action: Action, script: Script, calls: Sequence[Call], need: str) -> None:
    if authoring := next((call for call in calls if call.name in git_calls.AUTHORING), None):
        way = f"Leave that out with -e, or {_FULL}" if authoring.name == "clean" else f"So {_FULL}"
        _refuse(need, f"`git {authoring.name}` gets no more rights than an edit has. {way}")
    if action.background or not git_calls.is_git_alone(script, calls):
        _refuse(
            need,
            "Git gets that right only in the foreground and by itself: give it a call of its own, "
            "with plain words, no redirect, and no option that runs a program",
        )


def _require_no_lost_work(
    git: Git,
    calls: Sequence[Call],
    forecasts: Sequence[Forecast],
    limits: Confinement,
    rights: Rights,
) -> None:
    """Refuse to overwrite uncommitted work outside the workspace, which no snapshot holds."""
    names = {
        name
        for call, each in zip(calls, forecasts, strict=True)
        if call.name != "stash" and not call.has("", "continue")  # these keep it
        for name, _ in each.versions
    }
    if all(call.has("", "abort", "skip") for call in calls if call.writes):
        names -= untouched_since_conflict(git, names)
    way = "Commit or stash that work in a call of its own, or ask the user to run it"
    if names and sum(call.writes for call in calls) > 1:  # one can widen what the next one writes
        names.update(git.names("ls-files", "--cached", "--others", "--exclude-standard"))
        way = f"Give each git command a call of its own. {way}"
    outside = (name for name in names if not under(f"{git.folder}/{name}", limits.writable))
    if lost := [f"{git.folder}/{name}" for name in uncommitted(git, outside)]:
        raise Refusal(
            f"Nothing ran, because git may overwrite uncommitted work in {_listed(lost, rights)}, "
            f"outside the workspace, where undo cannot bring it back. {way}."
        )


def _require_users(repository: Repository, versions: Sequence[Version], need: str) -> None:
    """Refuse to put a version at a protected path that is not known to be the user's."""
    if merged := [name for name, content in versions if content == NEW]:
        _refuse(need, f"Two versions of {merged[0]} would have to be merged. {_ASK}")
    authorship = Authorship(repository)
    present = (file for name, _ in versions for file in files_at(repository.top / name))
    authorship.saw_on_disk(versions_of(Git(repository.top, repository), present).values())
    authorship.saw_on_disk(_deleted(repository, versions))
    if foreign := authorship.foreign(versions):
        why = f"{foreign[0][0]} is protected, and that version is in none of the user's own commits"
        _refuse(need, f"{why}. Ask the user to look at it, and to run the command")


def _deleted(repository: Repository, versions: Sequence[Version]) -> list[Version]:
    """The files that the user has deleted, and git would put back."""
    tracked = Git(repository.top, repository).files("HEAD") if versions else {}
    return [
        (name, "")
        for name, _ in versions
        if name in tracked and not os.path.lexists(repository.top / name)
    ]


def _pinning(repository: Repository, writable: Sequence[str]) -> dict[str, str]:
    """Variables that hold git to this repository and to programs that no command can write."""
    folders = [folder for folder in os.get_exec_path() if os.path.isabs(folder)]
    return {
        "PATH": os.pathsep.join(f for f in folders if not under(os.path.realpath(f), writable)),
        "GIT_DIR": os.path.realpath(repository.own),
        "GIT_WORK_TREE": str(repository.top),
        "GIT_CONFIG_PARAMETERS": "'core.hooksPath=/dev/null' 'core.fsmonitor='",
    }


def _listed(paths: Iterable[str], rights: Rights) -> str:
    first, *rest = (os.path.relpath(path, rights.root) for path in dict.fromkeys(paths))
    if rest:
        return f"{shorten(first, 120)} and {len(rest):,} more"
    return shorten(first, 120)


def _refuse(what: str, way: str) -> NoReturn:
    raise Refusal(f"Nothing ran, because git would do only part of its work: it may {what}. {way}.")
