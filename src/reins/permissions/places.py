"""The places on this machine that are writable, protected or hidden."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from reins.core.policy.facts import PROTECTED_NAMES, Places
from reins.core.policy.rules import under
from reins.settings import Settings
from reins.settings.files import PROJECT_FILES, claude_home, managed_home
from reins.workspace.places import config_home, state_home
from reins.workspace.snapshots.repository import find_repository
from reins.workspace.tool_files import user_files

# Below the home folder: keys, and logins to clouds, registries, browsers and other agents.
_CREDENTIALS = """
    .ssh .gnupg .aws .azure .kube .oci .netrc .pgpass .my.cnf .git-credentials .npmrc .yarnrc.yml
    .pypirc .vault-token .password-store .boto .s3cfg .docker/config.json .cargo/credentials
    .cargo/credentials.toml .gem/credentials .m2/settings.xml .gradle/gradle.properties
    .terraform.d/credentials.tfrc.json .terraformrc .claude.json .claude/.credentials.json
    .claude/projects .codex/auth.json .codex/sessions .gemini/oauth_creds.json .mozilla
    .cache/huggingface/token .cache/huggingface/stored_tokens .local/share/keyrings
    .local/share/uv/credentials .bash_history .zsh_history Library/Keychains Library/Cookies
    .local/share/python_keyring .local/share/kwalletd .local/state/reins/logins
"""
# Below the XDG configuration folder.
_CONFIG_CREDENTIALS = """
    gcloud gh hub glab-cli doctl op rclone git/credentials containers/auth.json pypoetry/auth.toml
    github-copilot google-chrome chromium sops/age
"""
# These name a cloud's credentials, where they are not in the usual place.
_CREDENTIAL_VARIABLES = """
    AWS_SHARED_CREDENTIALS_FILE AWS_CONFIG_FILE AWS_WEB_IDENTITY_TOKEN_FILE
    AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE GOOGLE_APPLICATION_CREDENTIALS CLOUDSDK_CONFIG
    AZURE_CONFIG_DIR AZURE_CLIENT_CERTIFICATE_PATH AZURE_FEDERATED_TOKEN_FILE
"""
# Below the home folder, and run by the user's next shell or git command.
_STARTUP = ".bashrc .bash_profile .profile .zshrc .zshenv .zprofile .gitconfig"


def find_places(
    root: Path, settings: Settings, add_dir: Iterable[str | Path] = (), session: Path | None = None
) -> Places:
    """Find the writable, protected and secret paths for a workspace and a session."""
    home = os.path.realpath(Path.home())
    writable = _real_paths([root, *(root / os.path.expanduser(folder) for folder in add_dir)])
    configs = {os.path.join(home, ".config"), str(config_home().parent)}
    stores = [os.path.join(home, name) for name in _CREDENTIALS.split()]
    stores += [
        os.path.join(c, name) for c in sorted(configs) for name in _CONFIG_CREDENTIALS.split()
    ]
    stores += [*settings.secret_files, *_named_credentials(root, settings)]
    stores += [path for path in user_files(os.environ) if not under(path, writable)]
    stores.append(str(claude_home() / ".claude.json"))  # where CLAUDE_CONFIG_DIR moves it
    if cargo := os.environ.get("CARGO_HOME"):
        stores += [os.path.abspath(f"{cargo}/credentials{end}") for end in ("", ".toml")]
    protected: list[str | Path] = [
        *(os.path.join(folder, name) for folder in writable for name in PROTECTED_NAMES),
        *(root / name for name in PROJECT_FILES),  # any of them may be a link
        *settings.scripts,
        *settings.options.get("mcp_config", ()),
        *git_folders(root),
        *filter(os.path.exists, _submodule_pointers(root)),
        *(os.path.join(home, name) for name in _STARTUP.split()),
        *(config_home(), config_home().parent / "git", claude_home(), managed_home()),
    ]
    # A protected link is guarded at both of its ends.
    ends = [*_real_paths(protected), *(str(path) for path in protected if os.path.islink(path))]
    session_folder = ""
    temp: tuple[str, ...] = ()
    if session:
        session_folder = os.path.realpath(session)
        temp = (f"{session_folder}/sandbox/tmp", f"{session_folder}/sandbox/var/tmp")
    # A workspace may itself lie in such a folder, as `.claude/worktrees/fix` does.
    guarded = [path for path in ends if not root.is_relative_to(path)]
    return Places(
        root=str(root),
        home=home,
        writable=writable,
        protected=tuple(guarded),
        credentials=tuple(dict.fromkeys([*stores, *_real_paths(filter(os.path.exists, stores))])),
        state=str(state_home()),
        session=session_folder,
        temp=temp,
        checkout=_checkout(root),
    )


def _named_credentials(root: Path, settings: Settings) -> Iterator[str]:
    """The files and folders that the clouds' variables name, unless `pass_env` hands one over."""
    for name in _CREDENTIAL_VARIABLES.split():
        if not os.environ.get(name) or any(fnmatchcase(name, kept) for kept in settings.pass_env):
            continue
        path = os.path.abspath(os.path.expanduser(os.environ[name]))
        if (os.path.isfile(path) or os.path.isdir(path)) and not root.is_relative_to(path):
            yield path


def _checkout(root: Path) -> str:
    """The top of the work tree. A repository of dotfiles does not make all of home one project."""
    found = find_repository(root)
    if found is None or Path.home().resolve().is_relative_to(found.top):
        return ""
    return str(found.top)


def _real_paths(paths: Iterable[str | Path]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(os.path.realpath, paths)))


def git_folders(root: Path) -> list[Path]:
    """The repository's folder; for a linked worktree, its own and then the shared one."""
    entry = next((f / ".git" for f in (root, *root.parents) if os.path.exists(f / ".git")), None)
    if entry is None or entry.is_dir():
        return [(entry or root / ".git").resolve()]
    own = (entry.parent / _text_of(entry).removeprefix("gitdir: ")).resolve()
    shared = (own / _text_of(own / "commondir")).resolve()
    # The pointers come with the project, so they count only if they lead to a real repository.
    if os.path.isfile(own / "HEAD") and os.path.isdir(shared / "objects"):
        return list(dict.fromkeys([own, shared]))
    return []


def _submodule_pointers(root: Path) -> list[Path]:
    """The `.git` entries of the submodules.

    `git status` follows each of these, and obeys the configuration that it finds there.
    """
    paths = re.findall(r"^\s*path\s*=\s*(.*\S)", _text_of(root / ".gitmodules"), re.MULTILINE)
    return [root / path / ".git" for path in paths]


def _text_of(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            return os.fsdecode(file.read_bytes()).strip().replace("\0", "")
    return ""
