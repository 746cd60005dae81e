"""Plans what becomes of an attempt's git state: its refs, its stash and its index.

These only make sense together, so they are applied whole or not at all. If they are not, the
attempt's commits and stash entries get refs of their own, since they may hold the user's work.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from reins.core.text import printable
from reins.workspace.apart.steps import CHANGED_MEANWHILE, Step, version
from reins.workspace.git.asking import Git
from reins.workspace.snapshots.entries import digest
from reins.workspace.snapshots.repository import find_repository, logged_commits, read

_USED_GIT = "you used git during the attempt, so the attempt's commits and staging are left out"


def staged_digest(root: Path) -> str:
    """A hash of what the index holds, without the file times that `git status` writes there."""
    if not find_repository(root):
        return ""
    return digest(os.fsencode(Git(root).ask("ls-files", "-z", "--stage", "-v", ":/")))


def over_refreshed_index(steps: list[Step], root: Path, staged: str) -> list[Step]:
    """Apply the attempt's index after all, if the user's still has the digest `staged`."""
    if not (repository := find_repository(root)):
        return steps
    index = os.fsencode(repository.own.resolve() / "index")

    def settled(step: Step) -> Step:
        if (step.path, step.why) != (index, CHANGED_MEANWHILE) or not step.source:
            return step
        put = Step("put", index, step.source, version(index))
        return put if staged_digest(root) == staged else step

    return list(map(settled, steps))


def all_or_nothing(steps: list[Step], repositories: Sequence[bytes], scratch: Path) -> list[Step]:
    """If a part of git's state is left, leave it all. Only objects and rescue refs are added."""
    inside = tuple(folder + b"/" for folder in repositories)
    objects = tuple(folder + b"/objects/" for folder in repositories)

    def is_state(step: Step) -> bool:
        return step.path.startswith(inside) and not (step.path + b"/").startswith(objects)

    state = list(filter(is_state, steps))
    if not any(step.why == CHANGED_MEANWHILE for step in state):
        return steps
    kept, why = [step for step in steps if not is_state(step)], _USED_GIT
    written = {step.path: step.source for step in state if os.path.isfile(step.source)}
    own, common = repositories[0], repositories[-1]
    if branch := re.match(rb"ref: refs/heads/(.+)", _new_text(written, own + b"/HEAD")):
        why += f". The files are those of its branch, {printable(os.fsdecode(branch[1]))}"
    for commit, what in dict(_commits(written, own, common)).items():
        name, source = f"refs/rescued/{commit[:12]}", scratch / f"rescued-{commit}"
        source.write_text(commit + "\n")
        kept.append(Step("folder", common + b"/refs/rescued", common + b"/refs"))
        kept.append(Step("put", common + b"/" + name.encode(), os.fsencode(source)))
        why += f". Its {what} is kept as {name}"
    return [*kept, Step("leave", own, why=why)]


def _commits(written: dict[bytes, bytes], own: bytes, common: bytes) -> Iterator[tuple[str, str]]:
    """The attempt's new stash entries, and where it moved HEAD or a branch, each with a name."""
    stash, heads = common + b"/logs/refs/stash", common + b"/refs/heads/"
    for path, source in written.items():
        if path == stash:
            known = logged_commits(stash)
            yield from ((new, "stash entry") for new in logged_commits(source) if new not in known)
        elif path == own + b"/HEAD" or path.startswith(heads):
            name = f"branch {printable(os.fsdecode(path.removeprefix(heads)))}"
            if commit := re.fullmatch(rb"([0-9a-f]{40,64})\n?", _new_text(written, path)):
                yield commit[1].decode(), name if path.startswith(heads) else "HEAD"


def _new_text(written: dict[bytes, bytes], path: bytes) -> bytes:
    """What the attempt wrote at a path; nothing if the real file says the same."""
    text = read(written.get(path, path))
    return b"" if text == read(path) else text
