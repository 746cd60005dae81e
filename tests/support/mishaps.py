"""A seeded story of an agent, a user and a second session in one project, with undo and redo.

Each content that the agent did not write has a mark of its own. The marks are looked for without
any of Reins's code, inside archives too. What must hold:

- No undo takes a mark off the disk, unless it was saved unseen during the agent's command.
- A redo straight after an undo gives back every byte, and so that mark too.
- If nobody interfered, and nothing was destroyed, an undo gives back every byte.
"""

import gzip
import os
import random
import re
import signal
import stat
import zlib

from support.script import write
from support.undoing import cut_off_undo, run_task, waiting_task

SIZES = {"big": 10 << 20, "log": 1 << 20}  # with its mark, each is just too large to be stored
MANY = 501  # files, which is too many for an ignored folder to be looked into


def marks_in(data):
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.decompress(data)
        except (OSError, EOFError, zlib.error):
            return set()
        # A tar file holds its members as they are, so those that are compressed are found too.
        inner = (data[at.start() :] for at in re.finditer(b"\x1f\x8b\x08", data))
        return marks_in(b" " + data).union(*map(_marks_in_member, inner))
    return set(re.findall(rb"<mark \d+>", data))


def _marks_in_member(data):
    try:
        return marks_in(zlib.decompressobj(31).decompress(data))
    except zlib.error:
        return set()


class Story:
    def __init__(self, reins, seed):
        self.reins, self.root, self.chance = reins, reins.project, random.Random(seed)
        self.numbers = iter(range(10**6))
        self.unseen = set()  # marks that were saved during a command, with nothing to show it
        self.told = []  # what has happened, for a failure's message
        reins.write({".gitignore": "data/\n*.log\n"})
        for name in ("a", "b", "src/c", "src/d", "big", "x.log", "data/sub/e", "data/f"):
            self.save(name)
        reins.write({f"data/many/{n}": "" for n in range(MANY)})

    def save(self, name):
        """Write a file with a new mark, as an editor would. Returns the mark."""
        mark, draft = b"<mark %d>" % next(self.numbers), self.reins.folder / "draft"
        with draft.open("wb") as file:
            file.write(mark)
            file.truncate(len(mark) + SIZES.get(name.rpartition(".")[2], 0))
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        draft.replace(self.root / name)
        self.told.append(f"save {name} {mark}")
        return mark

    def state(self):
        """Each path's mode and content, and all the marks."""
        paths, marks = {}, set()
        for path in self.root.rglob("*"):
            mode, held = path.lstat().st_mode, None
            if stat.S_ISREG(mode):
                data = path.read_bytes()
                held = zlib.crc32(data)
                marks |= marks_in(data)
            elif stat.S_ISLNK(mode):
                held = path.readlink()
            paths[str(path.relative_to(self.root))] = mode, held
        return paths, marks

    def some(self, kind):
        """A path that exists and passes the test `kind`."""
        found = [
            str(path.relative_to(self.root))
            for path in sorted(self.root.rglob("*"))
            if kind(path) and not path.is_symlink() and not path.name.isdigit()
        ]
        return self.chance.choice([name for name in found if name != ".gitignore"] or ["none"])

    def commands(self):
        """The agent's next commands, and whether undo can take all of it back."""
        file, other, folder = map(self.some, (os.path.isfile, os.path.isfile, os.path.isdir))
        ignored = self.some(
            lambda path: (
                path.is_file() and (path.suffix == ".log" or self.root / "data" in path.parents)
            )
        )
        new = f"n{next(self.numbers)}"
        choices = [
            [f"mv {file} {new}"],
            [f"mv {folder} {new}"],
            [f"mkdir {new}; mv {folder} {file} {new}"],
            [f"mv {file} {new}", f"mv {new} {new}.log"],
            [f"mv {folder} {new}; mkdir {folder}; echo agent > {folder}/{new}"],
            [f"ln -s {file} {new}"],
            [f"ln {file} {new}", f"rm {file}"],
            [f"mv {file} {other}"],
            [f"mv {file} {folder}"],
            [f"gzip -1f {file}"],
            [f"tar c {folder} | gzip -1 > {new}.tgz; rm -r {folder}"],
            [f"tar c {folder} | gzip -1 > {new}.tgz", f"rm -r {folder}"],
            [f"cp -r {folder} {new}", f"rm -r {folder}"],
            [f"echo agent >> {file}"],
            [f"rm {file}"],
            [f"cp {ignored} {new}; echo agent > {ignored}"],
            [f"head -c 20 {ignored} > {new}", f"echo agent at work | dd of={ignored} conv=notrunc"],
            [f"gzip -1c {ignored} > {new}.gz; head -c 1200000 /dev/zero > {ignored}"],
        ]
        index = self.chance.randrange(len(choices))
        is_seen = not any("data/" in path or "many" in path for path in (file, folder))
        return choices[index], index < 6 and is_seen

    def task(self):
        """Run a task, with or without a mishap. Returns whether undo must restore all."""
        commands, is_reversible = self.commands()
        mishap = self.chance.choice([None] * 4 + ["kill", "suspend", "session", "unseen"])
        self.told.append(f"task {commands}, {mishap}")
        marker = f"echo agent > t{next(self.numbers)}"  # so that each task is one step of undo
        if not mishap:
            run_task(self.reins, marker, *commands)
            return is_reversible
        with waiting_task(self.reins, marker, *commands) as process:
            name = f"u{next(self.numbers)}"
            if mishap == "kill":
                process.kill()
            elif mishap == "suspend":
                process.send_signal(signal.SIGSTOP)
                os.waitpid(process.pid, os.WUNTRACED)
                self.save(self.chance.choice([name, self.some(os.path.isfile)]))
                process.send_signal(signal.SIGCONT)
            elif mishap == "session":
                mark = f"<mark {next(self.numbers)}>"
                step = self.chance.choice([write(name, mark), f"echo '{mark}' > {name}"])
                run_task(self.reins, step, session="other")
            else:
                self.unseen.add(self.save(name))
        return False

    def undo(self, *flags):
        """Undo or redo, perhaps after one that is killed. Returns the states on either side."""
        before, is_cut = self.state(), self.chance.random() < 0.3
        flags = ("--session", "s", *flags)
        self.told.append(f"undo {flags}, cut: {is_cut}")
        if not is_cut or cut_off_undo(self.reins, self.chance.randint(1, 6), *flags):
            if "--redo" not in flags:
                self.require_marks(before, self.state())
            self.told.append(self.reins("undo", *flags).stdout[:2_000])
        return before, self.state()

    def require_marks(self, before, after):
        lost = before[1] - after[1] - self.unseen
        assert not lost, "\n".join([f"Lost: {lost}", *self.told])

    def require_same(self, one, other):
        differ = sorted(one[0].items() ^ other[0].items(), key=str)[:9]
        assert not differ, "\n".join([f"Differ: {differ}", *self.told])

    def play(self, rounds):
        standing = 0
        for _ in range(rounds):
            start = self.state()
            is_reversible = self.task()
            standing += 1
            if self.chance.random() < 0.3:
                self.save(self.chance.choice(["a", "src/c", self.some(os.path.isfile)]))
                is_reversible = False
            if self.chance.random() < 0.6:
                before, after = self.undo()
                self.require_marks(before, after)
                if is_reversible:
                    self.require_same(start, after)
                if self.chance.random() < 0.5:
                    self.require_same(before, self.undo("--redo")[1])
                else:
                    standing -= 1
        for _ in range(standing):
            self.require_marks(*self.undo())
