"""Works out which files of the work tree a git command may write, and with which content.

In doubt it names too many. It grants nothing: what a command does write is reviewed afterwards.
"""

import re
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from reins.core.policy.git_calls import Call
from reins.core.policy.rules import under
from reins.workspace.git.asking import Git, Step, Version
from reins.workspace.snapshots.repository import Repository, read

NEW = "new"  # in place of an id: content that git has yet to make, as by merging two versions
MAX_BRANCHES = 50  # that a name which is only known at run time is taken to stand for


class Forecast(Struct, frozen=True):
    versions: frozenset[Version] = frozenset()
    sets_branch: bool = False  # it writes a branch's section of the configuration
    unknown: tuple[str, ...] = ()  # the revisions that it needs, and that do not exist yet


def forecast(call: Call, git: Git, repository: Repository, hidden: Sequence[str]) -> Forecast:
    """`git` runs where the call does. The files under `hidden` look changed to the command."""
    if call.name not in (*_READERS, "branch"):
        return Forecast()
    reader = _Reader(call, git, repository, hidden)
    return Forecast(frozenset(reader.versions()), reader.sets_branch(), reader.unknown())


class _Reader:
    def __init__(self, call: Call, git: Git, repository: Repository, hidden: Sequence[str]) -> None:
        self._call, self._git, self._repository, self._hidden = call, git, repository, hidden
        self._revisions: list[str] = []
        self._paths: list[str] = []
        self._is_guessed = False  # a name stands for a remote's branch
        for word in call.operands:
            if word.kind == "dynamic":
                newest = ("--sort=-committerdate", f"--count={MAX_BRANCHES}", "refs/heads")
                self._revisions += git.ask("for-each-ref", "--format=%(refname)", *newest).split()
            elif found := self._revision(word.text):
                self._revisions.append(found)
            else:
                self._paths.append(word.text)
        self._paths += [":/" if word.kind == "dynamic" else word.text for word in call.paths]

    def versions(self) -> Iterable[Version]:
        if self._call.has("", "continue", "abort", "skip"):
            return self._going_on()
        if self._call.name == "branch":
            return ()
        return _READERS[self._call.name](self)

    def sets_branch(self) -> bool:
        call = self._call
        if call.name == "branch" and call.has(
            "cCdDmMu", "copy", "delete", "move", "set-upstream-to", "unset-upstream"
        ):
            return True
        creates = call.name == "branch" or call.has("bBcC", "create", "force-create")
        if call.name not in ("branch", "switch", "checkout") or call.has("", "no-track"):
            return False
        if self._is_guessed or call.has("t", "track"):
            return True
        always = self._git.config.get("branch.autosetupmerge") in ("always", "inherit")
        names = (self._git.ask("rev-parse", "--symbolic-full-name", r) for r in self._revisions)
        return creates and (always or any(name.startswith("refs/remotes/") for name in names))

    def unknown(self) -> tuple[str, ...]:
        call = self._call
        names = [word.text for word in call.operands if word.text in self._paths]
        if call.name == "restore":
            source = call.value("s", "source")
            return (source,) if source and not self._revision(source) else ()
        if call.name == "checkout" and not self._revisions:  # its first word may be a path
            return tuple(name for name in names[:1] if not self._git.names("ls-files", "--", name))
        if call.name == "reset" and call.has("", "hard", "merge", "keep"):
            return tuple(names)
        if call.name in ("switch", "merge", "rebase", "cherry-pick", "revert"):
            return tuple(names)
        return ()

    def _revision(self, word: str) -> str:
        if word == "-":
            word = "@{-1}"
        if self._git.resolve(f"{word.rpartition('..')[2] or 'HEAD'}^{{tree}}") and word != "..":
            return word
        if self._call.name not in ("switch", "checkout"):
            return ""
        remote = self._git.ask("for-each-ref", "--format=%(refname)", f"refs/remotes/*/{word}")
        self._is_guessed |= bool(remote)
        return remote.partition("\n")[0]

    def switch(self) -> Iterable[Version]:
        if self._paths and self._call.name == "checkout":
            return self.restore()
        if self._call.name == "switch" and self._call.has("", "orphan"):
            return self.anything()
        found = [version for each in self._revisions for version in self._moving_to(each)]
        if self._call.has("fm", "force", "discard-changes", "merge"):
            found += self._local_changes("HEAD")
        return found

    def restore(self) -> Iterable[Version]:
        call = self._call
        if call.has("S", "staged") and not call.has("W", "worktree"):
            return ()
        source = call.value("s", "source") or next(iter(self._revisions), "")
        if call.has("S", "staged"):
            source = source or "HEAD"
        return self._local_changes(source, self._paths)

    def reset(self) -> Iterable[Version]:
        target = next(iter(self._revisions), "HEAD")
        if self._call.has("", "hard", "merge"):
            return self._local_changes(target)
        if self._call.has("", "keep"):
            return self._moving_to(target)
        return ()

    def merge(self) -> Iterable[Version]:
        found = self._put_aside()
        for other in self._revisions or ["@{upstream}"]:
            found += self._replay("HEAD", self._git.steps("diff", f"HEAD...{other}", "--"))
        return found

    def rebase(self) -> Iterable[Version]:
        upstream, branch, *_ = (*(self._revisions or ["@{upstream}"]), "HEAD")
        onto = self._call.value("", "onto") or upstream
        own = self._git.steps("log", "--reverse", "--no-merges", f"{upstream}..{branch}", "--")
        return [*self._put_aside(), *self._moving_to(onto), *self._replay(onto, own)]

    def pick(self) -> Iterable[Version]:
        if not self._revisions:
            return ()
        order = ("--no-walk=unsorted", "--diff-merges=first-parent")
        steps = self._git.steps("log", *order, *self._revisions, "--")
        if self._call.name == "revert":
            steps = [Step(step.path, step.new, step.old) for step in steps]
        elif any(".." in each for each in self._revisions):
            steps.reverse()
        return self._replay("HEAD", steps)

    def stash(self) -> Iterable[Version]:
        call = self._call
        action, *rest = [word.text for word in call.operands] or ["push"]
        if action in ("pop", "apply", "branch"):
            number = next((word for word in rest if word.isdecimal()), "0")
            stash = next((word for word in rest if "@" in word), f"stash@{{{number}}}")
            steps = self._git.steps("diff", f"{stash}^", stash, "--")
            steps += self._git.steps("log", f"{stash}^3", "--")  # its untracked files
            if action == "branch":
                return [*self._moving_to(f"{stash}^"), *self._replay(f"{stash}^", steps)]
            return self._replay("HEAD", steps)
        if action not in ("push", "save"):
            return ()
        paths = [path for path in self._paths if path != "push" and action != "save"]
        found = self._local_changes("HEAD", paths)
        if call.has("ua", "include-untracked", "all"):
            options = ["--others", "--full-name"]
            if not call.has("a", "all"):
                options.append("--exclude-standard")
            untracked = self._git.names("ls-files", *options, "--", *(paths or [":/"]))
            found += [(path, "") for path in untracked]
        return found

    def bisect(self) -> Iterable[Version]:
        ends = self._git.ask("for-each-ref", "--format=%(objectname)", "refs/bisect").split()
        ends += [*self._revisions, *self._state("BISECT_START").split()]
        return _sides(s for end in ends for s in self._git.steps("log", f"HEAD...{end}", "--"))

    def _going_on(self) -> Iterable[Version]:
        """For a merge, a rebase or a series of picks that has stopped at a conflict."""
        start = self._state("rebase-merge/orig-head", "rebase-apply/orig-head", "sequencer/head")
        start = self._git.resolve(start.strip() or "HEAD") or "HEAD"
        staged = self._git.steps("diff", "--cached", "HEAD", "--")
        if self._call.has("", "abort") and self._call.name == "rebase":
            return self._local_changes(start)
        if self._call.has("", "abort"):
            return [*((step.path, step.old) for step in staged), *self._moving_to(start)]
        todo = self._state("rebase-merge/git-rebase-todo", "sequencer/todo").splitlines()
        commits = [line.split()[1] for line in todo if len(line.split()) > 1 and line[0] != "#"]
        steps = []
        if commits := [commit for commit in commits if commit.isalnum()]:
            steps = self._git.steps("log", "--no-walk=unsorted", "--ignore-missing", *commits, "--")
        if self._call.has("", "skip"):
            return [*_sides(steps), *self._local_changes("HEAD")]
        return _sides(steps)

    def anything(self) -> Iterable[Version]:
        return [(path, NEW) for path in self._git.names("ls-files", "--full-name", ":/")]

    def read_tree(self) -> Iterable[Version]:
        return self.anything() if self._call.has("u") else ()

    def clean(self) -> Iterable[Version]:
        """What `clean -n` lists, but file by file and in no human language."""
        call = self._call
        if call.has("n", "dry-run"):
            return ()
        paths = [word.text for word in (*call.operands, *call.paths)]
        line = "\0".join(word.text for word in call.words)
        kept = re.findall(r"\0(?:--exclude[=\0]|-[dfqxX]*e\0?)([^\0]+)", line)
        options = ["--others", "--full-name", *(f"--exclude={pattern}" for pattern in kept)]
        if not call.has("x"):
            options += ["--exclude-standard", *(["--ignored"] if call.has("X") else [])]
        if not (paths or call.has("d")):
            options.append("--directory")
        names = self._git.names("ls-files", *options, "--", *paths)
        return [(name, "") for name in names if not name.endswith("/")]

    def named(self) -> Iterable[Version]:
        if self._call.has("n", "cached", "dry-run"):
            return ()
        words = [word.text for word in (*self._call.operands, *self._call.paths)]
        paths = self._git.names("ls-files", "--full-name", "--", *words)
        if words and self._call.name == "mv":
            paths.append(self._git.ask("rev-parse", "--show-prefix") + words[-1])
        return [(path, NEW) for path in paths]

    def patched(self) -> Iterable[Version]:
        if self._call.has("", "cached", "check") or not self._paths:
            return ()
        patches = "".join(read(self._git.folder / p).decode(errors="replace") for p in self._paths)
        lines = (line for line in patches.split("\n") if line.startswith(("--- a/", "+++ b/")))
        return [(line[6:].rstrip(), NEW) for line in lines]

    def _moving_to(self, target: str) -> list[Version]:
        return [(step.path, step.new) for step in self._git.steps("diff", "HEAD", target, "--")]

    def _local_changes(self, source: str, paths: Sequence[str] = ()) -> list[Version]:
        """What it takes to make the files as `source` has them, or else the index."""
        names = self._git.names("ls-files", "--modified", "--full-name", "--", *(paths or [":/"]))
        if source:
            names += [
                step.path for step in self._git.steps("diff", "--cached", source, "--", *paths)
            ]
        wanted = self._git.files(source) if names else {}
        found = [(name, wanted.get(name, "")) for name in names]
        if self._hidden:
            tracked = self._git.names("ls-files", "--full-name", "--", *(paths or [":/"]))
            top = self._repository.top
            found += [(path, NEW) for path in tracked if under(f"{top}/{path}", self._hidden)]
        return found

    def _put_aside(self) -> list[Version]:
        setting = self._git.config.get(f"{self._call.name}.autostash", "false")
        if self._call.has("", "autostash") or setting != "false":
            return self._local_changes("HEAD")
        return []

    def _replay(self, onto: str, steps: Sequence[Step]) -> list[Version]:
        """The versions that these changes lead to, one after another, on top of a commit."""
        now = self._git.files(onto) if steps else {}
        found = []
        for step in steps:
            if now.get(step.path, "") in (step.old, step.new):
                now[step.path] = step.new
            else:
                now[step.path] = NEW
            found.append((step.path, now[step.path]))
        return found

    def _state(self, *names: str) -> str:
        return "".join(read(self._repository.own / name).decode(errors="replace") for name in names)


_READERS: dict[str, Callable[[_Reader], Iterable[Version]]] = {
    "switch": _Reader.switch,
    "checkout": _Reader.switch,
    "restore": _Reader.restore,
    "reset": _Reader.reset,
    "merge": _Reader.merge,
    "rebase": _Reader.rebase,
    "cherry-pick": _Reader.pick,
    "revert": _Reader.pick,
    "stash": _Reader.stash,
    "bisect": _Reader.bisect,
    "pull": _Reader.anything,
    "checkout-index": _Reader.anything,
    "read-tree": _Reader.read_tree,
    "clean": _Reader.clean,
    "mv": _Reader.named,
    "rm": _Reader.named,
    "am": _Reader.patched,
    "apply": _Reader.patched,
}


def _sides(steps: Iterable[Step]) -> list[Version]:
    return [(step.path, side) for step in steps for side in (step.old, step.new)]
