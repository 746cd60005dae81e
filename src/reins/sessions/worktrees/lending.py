"""Gives a worktree what git does not check out: the main checkout's installed packages.

One link to all of `.venv` or `node_modules` would test the main checkout's code, since the project
itself is installed there, and a later install would change the main checkout. So the worktree gets
small folders of its own, which lead to the main checkout's packages and to the worktree's code.
"""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from reins.settings.files import project_layers
from reins.settings.trust import covered_scripts
from reins.workspace.environment import STARTUP
from reins.workspace.files import digest_file
from reins.workspace.git.asking import Git
from reins.workspace.git.contents import files_at
from reins.workspace.project_environment import Resolver
from reins.workspace.worktree import Worktree

MAX_SCRIPT_BYTES = 65_536
_GENERATED = ("_version.py", "version.py")  # an install writes one, and imports need it
_INTO_STORE = re.compile(rb"\$basedir(?=/[./]*(node_modules/)?\.pnpm/)")  # in a script of pnpm's
_LOADER = """
import site

site.addsitedir({site!r})
_prefer_copy({main!r}, {top!r})
"""


def lend(worktree: Worktree, root: Path) -> dict[str, str]:
    """Add what the worktree lacks, and return the mark of each new file by its relative path."""
    main, made = worktree.main, []
    manifests = Git(worktree.top).names("ls-files", "package.json", "*/package.json")
    for modules in ((main / name).with_name("node_modules") for name in manifests):
        if modules.is_dir() and _is_free(worktree, modules):
            _link_packages(worktree, modules)
            made.append(_ignore_all(worktree.here(modules)))
    folder = worktree.in_main(root)
    venv = Resolver(folder, {}).find(str(folder)).venv
    if venv and (venv / "pyvenv.cfg").exists() and _is_free(worktree, venv):
        _make_venv(worktree, venv)
        made.append(_ignore_all(worktree.here(venv)))
    for file in _ignored_but_needed(worktree, folder):
        worktree.here(file).parent.mkdir(parents=True, exist_ok=True)
        made.append(Path(shutil.copy(file, worktree.here(file))))
    files = (file for path in made for file in files_at(path))
    return {str(file.relative_to(worktree.top)): mark_of(file) for file in files}


def mark_of(file: Path) -> str:
    """What tells one content of a file or a link from another."""
    if file.is_symlink():
        return f"-> {os.readlink(file)}"
    return digest_file(file) if file.is_file() else ""


def _is_free(worktree: Worktree, original: Path) -> bool:
    """Whether its place in the worktree is empty, with no link on the way that could lead out."""
    place = worktree.here(original)
    is_inside = place.is_relative_to(worktree.top) and str(place) == os.path.realpath(place)
    return is_inside and not os.path.lexists(place)


def _ignore_all(folder: Path) -> Path:
    (folder / ".gitignore").write_text("*\n")
    return folder


def _link_packages(worktree: Worktree, modules: Path) -> None:
    """Link to each package: a member of the workspace in the worktree, any other where it is.

    Caches and stores such as `.pnpm` are left out: an install would write through the link.
    """
    worktree.here(modules).mkdir(parents=True)
    for entry in modules.iterdir():
        place, real = worktree.here(entry), Path(os.path.realpath(entry))
        if (entry.name == ".bin" or entry.name.startswith("@")) and entry.is_dir():
            _link_packages(worktree, entry)
        elif entry.name.startswith("."):
            continue
        elif script := _script(entry):
            place.write_bytes(_INTO_STORE.sub(lambda _: bytes(modules), script))
            shutil.copymode(entry, place)
        elif {"..", "node_modules"} & set(os.path.relpath(real, worktree.main).split("/")):
            place.symlink_to(entry)
        else:
            place.symlink_to(os.path.relpath(worktree.here(real), place.parent))


def _script(file: Path) -> bytes:
    """The text of a small program. Nothing for a link, a folder or a binary."""
    if file.is_symlink() or not file.is_file() or file.stat().st_size > MAX_SCRIPT_BYTES:
        return b""
    text = file.read_bytes()
    return b"" if b"\0" in text else text


def _make_venv(worktree: Worktree, venv: Path) -> None:
    """Make an empty virtual environment that falls back on this one, and has its programs."""
    own = worktree.here(venv)
    (own / "bin").mkdir(parents=True)
    shutil.copy(venv / "pyvenv.cfg", own)
    for program in (venv / "bin").iterdir():
        copy = own / "bin" / program.name
        if script := _script(program):
            copy.write_bytes(script.replace(bytes(venv), bytes(own)))
            shutil.copymode(program, copy)
        elif not program.is_dir():
            copy.symlink_to(program)
    # Its own copy of the redirection, so that it also holds in the user's terminal.
    redirection = (STARTUP / "sitecustomize.py").read_text()
    for site in venv.glob("lib/*/site-packages"):
        worktree.here(site).mkdir(parents=True)
        loader = _LOADER.format(site=str(site), main=worktree.origin, top=str(worktree.top))
        file = worktree.here(site) / "_main_checkout.py"
        file.write_text(redirection + loader)
        # It is not imported: Python would cache it, and a new file counts as work.
        line = f"import pathlib; exec(pathlib.Path({str(file)!a}).read_bytes(), {{'__name__': ''}})"
        file.with_suffix(".pth").write_text(f"{line}\n")


def _ignored_but_needed(worktree: Worktree, folder: Path) -> Iterator[Path]:
    """Generated version files, and the scripts of hooks and servers that git ignores."""
    git = Git(worktree.main)
    ignored = git.names("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    files = [worktree.main / name for name in ignored if os.path.basename(name) in _GENERATED]
    for script in covered_scripts(folder, project_layers(folder)):
        if git.ask("check-ignore", "--", str(script)):
            files.append(script)
    return (file for file in files if file.is_file() and _is_free(worktree, file))
