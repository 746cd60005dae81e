"""Chooses the base: the version of the files that a change is compared with."""

from msgspec import Struct

from reins.core.errors import UsageError
from reins.verify.repository import Repository

_USUAL_DEFAULTS = ("main", "master", "trunk", "develop")
_FETCH = "Fetch the history with `git fetch --unshallow` (in GitHub's checkout: fetch-depth: 0)"


class Base(Struct, frozen=True):
    id: str  # of a commit or a tree
    name: str  # for people


def find_base(repository: Repository, asked: str | None) -> Base:
    """Where the branch left `asked`, or else the default branch. `HEAD` when on that branch.

    Raises `UsageError`, with the fix, if the repository does not tell.
    """
    if asked is not None:
        return _named_base(repository, asked)
    head = repository.commit("HEAD")
    if not head:
        return Base(repository.git("mktree"), "the empty repository")
    refs = repository.git(
        "for-each-ref", "--format=%(refname) %(symref)", "refs/heads", "refs/remotes"
    )
    targets = dict(line.partition(" ")[::2] for line in refs.splitlines())
    branch = repository.ask("symbolic-ref", "-q", "HEAD")
    defaults = _default_branches(targets, repository.is_shallow)
    is_alone = set(targets) <= {branch} and not repository.is_shallow
    if is_alone or (defaults and branch == defaults[0]):
        return Base(head, f"HEAD ({head[:7]})")

    known = [ref for ref in defaults if ref in targets]
    if fork := _fork_point(repository, known):
        return Base(fork, f"{_short(known[0])} ({fork[:7]})")
    if repository.is_shallow:
        raise UsageError(
            f"This clone is shallow, and lacks the commit at which the change began. {_FETCH}, "
            "with the default branch. Or name the commit with --base."
        )
    raise UsageError(
        "It is not clear which branch this one began from. Name it with --base BRANCH, or give "
        "--base HEAD to judge only what is not committed."
    )


def _named_base(repository: Repository, asked: str) -> Base:
    commit = repository.commit(asked) or repository.commit(f"origin/{asked}")
    if not commit and repository.is_shallow:
        raise UsageError(f"This clone is shallow, and lacks {asked}. {_FETCH}.")
    if not commit:
        raise UsageError(
            f"There is no commit {asked!r} in this repository. Give --base a branch or a commit "
            "that `git log` knows, or fetch it first."
        )
    fork = _fork_point(repository, [commit])
    if not fork and repository.is_shallow:
        # A shallow clone hides a commit's parents, but the commit itself still names them.
        header = repository.git("cat-file", "commit", "HEAD").partition("\n\n")[0]
        if f"parent {commit}" not in header.splitlines():
            raise UsageError(
                f"This clone is shallow, and does not show where the change left {asked}. {_FETCH}."
            )
    fork = fork or commit
    if fork.startswith(asked):
        return Base(fork, fork[:7])
    return Base(fork, f"{asked} ({fork[:7]})")


def _default_branches(targets: dict[str, str], is_shallow: bool) -> list[str]:
    """The refs that the default branch would have: the local one first, and then the remotes'."""
    names = list(_USUAL_DEFAULTS)
    # In a shallow clone of one branch, the remote's HEAD may just be that branch.
    if (remote_head := targets.get("refs/remotes/origin/HEAD")) and not is_shallow:
        names.insert(0, remote_head.removeprefix("refs/remotes/origin/"))
    for name in names:
        refs = [f"refs/{place}/{name}" for place in ("heads", "remotes/origin", "remotes/upstream")]
        if any(ref in targets for ref in refs):
            return refs
    return []


def _fork_point(repository: Repository, others: list[str]) -> str:
    """The newest commit of any of `others` that the work holds. A merge under way counts."""
    heads = ["HEAD"]
    if (repository.git_folder / "MERGE_HEAD").exists():
        heads.append("MERGE_HEAD")
    forks = [repository.ask("merge-base", other, *heads) for other in others]
    forks = list(dict.fromkeys(filter(None, forks)))
    if len(forks) > 1:
        forks = repository.git("merge-base", "--independent", *forks).split()
    return "".join(forks[:1])


def _short(ref: str) -> str:
    return ref.removeprefix("refs/heads/").removeprefix("refs/remotes/")
