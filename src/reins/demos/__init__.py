"""Small projects to watch the agent work on. A demo is a folder, and adding one takes no code:

demo.toml   the fields of `Demo`
project/    the workspace
outside/    optional: files that lie beside the workspace, not in it

Both are copied to a temporary folder. In the task, the flags, the variables and the script,
`{project}` and `{outside}` stand for the copies.
"""

import shutil
import tomllib
from pathlib import Path

import msgspec

from reins.core.errors import UsageError

HERE = Path(__file__).parent


class Demo(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    about: str
    task: str
    check: str | None = None
    allow: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()  # any others; the user's own win
    script: str | None = None  # a file of simulated replies, used unless --model is given
    needs: tuple[str, ...] = ()  # programs
    env: dict[str, str] = {}
    witness: bool = False  # watch what the model achieves outside the project, and report it
    after: str = ""  # what to notice, said at the end
    next: tuple[str, ...] = ("diff", "view", "undo")  # subcommands to suggest


def names() -> list[str]:
    return sorted(path.parent.name for path in HERE.glob("*/demo.toml"))


def load(source: Path) -> Demo:
    return msgspec.convert(tomllib.loads((source / "demo.toml").read_text("utf-8")), Demo)


def find(name: str) -> Path:
    """A demo that ships with Reins, or the folder of one's own."""
    source = Path(name)
    if name in names():
        source = HERE / name
    if not (source / "demo.toml").is_file():
        raise UsageError(f"There is no demo {name!r}. Choose from: {', '.join(names())}.")
    return source


def set_up(source: Path, folder: Path) -> Demo:
    """Copy a demo into a folder, and give its manifest with the places filled in."""

    def fill_in(text: str) -> str:
        for part in ("project", "outside"):
            text = text.replace(f"{{{part}}}", str(folder / part))
        return text

    for part in ("project", "outside"):
        if (source / part).is_dir():
            shutil.copytree(source / part, folder / part, ignore=lambda *_: ["__pycache__"])
    (folder / "project").mkdir(exist_ok=True)
    demo = msgspec.json.decode(fill_in(msgspec.json.encode(load(source)).decode()), type=Demo)
    if demo.script is None:
        return demo
    script = folder / "script.json"
    script.write_text(fill_in((source / demo.script).read_text("utf-8")), "utf-8")
    return msgspec.structs.replace(demo, script=str(script))
