import asyncio
import os
import random
import sqlite3
import subprocess
import time
from types import SimpleNamespace

import pytest

from reins.core.errors import ReinsError
from reins.workspace.snapshots import Snapshots, prune, scan
from reins.workspace.snapshots.capture import MAX_FILE_BYTES
from reins.workspace.snapshots.entries import compare, lookup
from reins.workspace.snapshots.store import Pruned


class Project:
    def __init__(self, root, store):
        self.root, self.store = root, store
        self.snapshots = Snapshots(root, store)

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def git(self, *arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
        return subprocess.run(command, cwd=self.root, check=True, capture_output=True).stdout

    def take(self, start=None):
        return self.snapshots.take(start).result()

    def use(self, work):
        return asyncio.run(self.snapshots.use(work))

    def hashed(self, snapshot):
        changes = self.use(lambda store: list(compare(store.listing, "", snapshot.files)))
        return {os.fsdecode(c.path) for c in changes if not c.ignored and not c.is_folder}

    def entry(self, snapshot, path):
        return self.use(lambda store: lookup(store.listing, snapshot.files, path.encode()))

    def read(self, snapshot, path):
        key = self.entry(snapshot, path).id
        return self.use(lambda store: store.get(key))

    def close(self):
        asyncio.run(self.snapshots.close())


@pytest.fixture
def another(tmp_path, monkeypatch):
    for name in ("HOME", "XDG_CONFIG_HOME", "REINS_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    (tmp_path / "home").mkdir()
    opened = []

    def open_project(folder="project", store="store"):
        (tmp_path / folder).mkdir(exist_ok=True)
        opened.append(Project(tmp_path / folder, tmp_path / store))
        return opened[-1]

    yield open_project
    for project in opened:
        project.close()


@pytest.fixture
def project(another):
    return another()


def test_the_hash_follows_content_and_modes_but_not_times(project, another):
    project.write({"a.py": "one", "deep/b.py": "two"})
    start = project.take()
    project.write({"a.py": "uno"})
    assert project.take(start).tree != start.tree
    project.write({"a.py": "one"})
    (project.root / "empty").mkdir()
    assert project.take(start).tree == start.tree
    assert another(store="second").take().tree == start.tree
    (project.root / "deep/b.py").chmod(0o755)
    assert project.take(start).tree != start.tree


def test_an_old_file_rewritten_with_its_size_and_time_is_noticed(project):
    project.write({"a": "one"})
    time.sleep(0.05)
    start, was = project.take(), (project.root / "a").stat()
    project.write({"a": "two"})
    os.utime(project.root / "a", ns=(was.st_atime_ns, was.st_mtime_ns))
    assert project.read(project.take(start), "a") == b"two"


def test_writes_within_one_tick_of_the_clock_are_noticed(project, monkeypatch):
    project.write({"a": "one"})
    instant = (project.root / "a").stat().st_ctime_ns
    monkeypatch.setattr(scan, "stat_signature", lambda info: (instant, info.st_ino))
    monkeypatch.setattr(scan, "time", SimpleNamespace(time_ns=lambda: instant))
    start = project.take()
    project.write({"a": "two", "b": "new"})
    later = project.take(start)
    assert (project.read(later, "a"), project.read(later, "b")) == (b"two", b"new")


def test_caches_are_outside_the_hash_with_no_gitignore(project):
    project.write({"a.py": ""})
    start = project.take()
    caches = ["__pycache__/a.pyc", "web/node_modules/x/i.js", "env/pyvenv.cfg", "env/lib/m.py"]
    project.write(dict.fromkeys([*caches, ".pytest_cache/v", "target/CACHEDIR.TAG"], "x"))
    assert project.take(start).tree == start.tree


def test_nothing_added_during_a_task_hides_a_file(project):
    project.git("init")
    project.write({"src/a.py": ""})
    start = project.take()
    project.write({".git/info/exclude": "conftest.py", "conftest.py": "", "t/.gitignore": "*"})
    project.write({"t/conftest.py": "", "src/pyvenv.cfg": ""})
    assert project.hashed(project.take(start)) >= {"conftest.py", "t/conftest.py", "src/a.py"}
    assert project.hashed(project.take()).isdisjoint({"conftest.py", "t/conftest.py"})


def test_small_ignored_files_are_stored_outside_the_hash(project):
    project.write({".gitignore": ".env\nout/\nbig/\n", ".env": "KEY=1", "out/a": "a"})
    project.write({f"big/{n}": "" for n in range(scan.MAX_IGNORED_PATHS + 1)})
    start = project.take()
    project.write({".env": "KEY=2", "out/a": "b", "big/0": "c"})
    later = project.take(start)
    assert later.tree == start.tree
    assert (project.read(start, ".env"), project.read(later, "out/a")) == (b"KEY=1", b"b")
    assert project.entry(start, "big").kind == "unlisted"


def test_all_of_gits_sources_of_rules_count(project, another, tmp_path):
    project.git("init")
    (tmp_path / "home/.gitconfig").write_text("[core]\nexcludesFile = ~/ignore\n")
    (tmp_path / "home/ignore").write_text("*.swp\n")
    project.write({".git/info/exclude": "mine\n", ".gitignore": "/sub/x\nbuild/\n"})
    project.write(
        {f"sub/{name}": "" for name in ("x", "y", "a.swp", "mine", "build/kept", "build/o")}
    )
    project.git("add", "-f", "sub/build/kept")
    assert project.hashed(project.take()) == {".gitignore", "sub/y", "sub/build/kept"}
    inner = another("project/sub", "second")
    assert inner.hashed(inner.take()) == {"y", "build/kept"}


def test_a_workspace_that_an_outer_repository_ignores_is_still_hashed(project, another):
    project.git("init")
    project.write({".gitignore": "*\n", "sub/a.py": ""})
    inner = another("project/sub", "second")
    assert inner.hashed(inner.take()) == {"a.py"}


def test_ignore_rules_agree_with_git(project):
    project.git("init")
    names = ["a", "b", "ab", "a.c", "[a]", "a b", "#a", "é", "-"]
    folders = ["", "d/", "e/", "d/d/", "d/e/", "e/d/e/"]
    project.write({folder + name: "" for folder in folders for name in names})
    parts = ["a", "d", "e", "*", "**", "*.c", "?", "a*", "[a-b]", "[!a]", r"\[a]", "[", r"a\ b"]
    parts += [r"\#a", "#a", "é", "[[:alpha:]]", "[]a]", "[a-]", "b  "]
    chance = random.Random(0)

    def rule():
        path = "/".join(chance.choices(parts, k=chance.choice([1, 1, 2, 3])))
        return chance.choice(["", "", "!", "/", "!/"]) + path + chance.choice(["", "", "/"])

    for _ in range(int(os.environ.get("ROUNDS", 100))):
        newline = chance.choice(["\n", "\r\n"])
        rules = {f + ".gitignore": newline.join(rule() for _ in range(4)) for f in ("", "d/")}
        project.write(rules)
        listed = project.git("ls-files", "-zo", "--exclude-standard").decode().split("\0")[:-1]
        assert project.hashed(project.take()) == set(listed), rules


def test_a_huge_file_is_in_the_hash_but_not_in_the_store(project):
    with open(project.root / "data", "wb") as file:
        file.truncate(5 << 30)
    start = project.take()
    assert (start.unstored, project.take(start).tree) == (1, start.tree)
    with open(project.root / "data", "r+b") as file:
        file.write(b"x")
    assert project.take(start).tree != start.tree
    assert sum(file.stat().st_size for file in project.store.iterdir()) < MAX_FILE_BYTES


def test_past_the_budget_small_files_are_still_stored(project, monkeypatch):
    monkeypatch.setattr(scan, "MAX_NEW_BYTES", 300_000)
    project.write({"a1": "1" * 200_000, "a2": "2" * 200_000, "z.py": "source"})
    start = project.take()
    assert (start.unstored, project.read(start, "z.py")) == (1, b"source")


def test_a_folder_that_cannot_be_hashed_says_so_and_equals_nothing(project, another, monkeypatch):
    monkeypatch.setattr(scan, "MAX_PATHS", 2)
    project.write({"a": "", "b/c": "", "b/d": ""})
    for place, reason in ((project, "more than 2 files"), (another("home", "second"), "home")):
        start = place.take()
        assert reason in start.gap
        assert place.take(start).tree != start.tree


def test_a_pipe_is_passed_over(project):
    start = project.take()
    os.mkfifo(project.root / ".gitignore")
    assert project.take().tree == start.tree


def test_the_projects_git_programs_never_run(project, tmp_path):
    project.git("init")
    project.write({"a": "", ".gitignore": "b", ".gitattributes": "* filter=f"})
    project.git("add", "-A")
    project.git("commit", "-m", "start")
    project.git("pack-refs", "--all")
    commit = project.git("rev-parse", "HEAD").decode().strip()
    for key in ("core.fsmonitor", "filter.f.clean"):
        project.git("config", key, f"touch {tmp_path}/ran; cat")
    project.write({"a": "changed"})
    assert project.take().head == commit
    assert not (tmp_path / "ran").exists()


def test_sessions_share_a_store_that_is_private(project, another):
    project.write({f"f{n}": str(n) for n in range(200)})
    others = [another() for _ in range(4)]
    taken = [future.result() for future in [other.snapshots.take() for other in others]]
    assert len({snapshot.tree for snapshot in taken}) == 1
    assert project.read(taken[0], "f7") == b"7"
    assert not any(p.stat().st_mode & 0o077 for p in (project.store, *project.store.iterdir()))


def test_a_store_inside_the_workspace_is_not_snapshotted(another):
    project = another(store="project/state")
    start = project.take()
    assert project.take(start).files == start.files


def test_a_newer_or_damaged_store_is_named(project, another):
    project.take()
    project.close()
    database = sqlite3.connect(project.store / "store.sqlite")
    database.execute("PRAGMA user_version = 2")
    database.close()
    with pytest.raises(ReinsError, match="newer Reins"):
        another().take()
    (project.store / "store.sqlite").write_text("not a database" * 100)
    with pytest.raises(ReinsError, match="delete it if it is damaged"):
        another().take()


def test_pruning_drops_only_what_old_snapshots_alone_need(project, another):
    project.write({"same": "same", "d/changed": "old"})
    old = project.take()
    project.use(lambda store: store.db.executescript("UPDATE roots SET used = 0"))
    other = another()
    other.write({"d/changed": "new"})
    new = other.take()
    other.close()
    assert [project.read(new, path) for path in ("same", "d/changed")] == [b"same", b"new"]
    with pytest.raises(Pruned):
        project.read(old, "d/changed")
    project.write({"d/changed": "old"})
    assert project.read(project.take(), "d/changed") == b"old"


def test_a_store_over_its_size_keeps_the_last_day(project, monkeypatch):
    monkeypatch.setattr(prune, "MAX_STORE_BYTES", 0)
    project.write({"a": "old"})
    old = project.take()
    project.use(lambda store: store.db.executescript("UPDATE roots SET used = used - 2 * 86400"))
    project.write({"a": "new"})
    new = project.take()
    project.use(lambda store: prune.prune(store, time.time()))
    assert project.read(new, "a") == b"new"
    with pytest.raises(Pruned):
        project.read(old, "a")


def test_the_store_of_an_abandoned_project_is_deleted(another):
    gone, kept, current = (another(n, f"home/projects/{n}/snapshots") for n in "abc")
    for project in (gone, kept):
        project.take()
        project.close()
    for file in gone.store.iterdir():
        os.utime(file, (0, 0))
    current.take()
    current.close()
    assert (gone.store.exists(), kept.store.exists()) == (False, True)
