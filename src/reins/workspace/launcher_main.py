"""The launcher: a small process that starts commands, and ends them all when Reins is gone.

It lives inside the sandbox, so a command pays for a spawn and not for a set of mounts. A bare
interpreter runs this file, which therefore imports nothing of Reins and little else: every
module costs memory for the whole session.

Reins sends one letter at a time on the control socket (`launcher.py` is the other end):

    r   run a command. Three descriptors come with it: its own channel, on which the request
        arrives and the status goes back, its output, and its report. If Reins hangs up the
        channel first, the command is ended. If no process at all is left, the number of commands
        so far follows the status, which saves Reins the next question.
    ?   is any process alive? The answer is y or n.
    l   which ports do background processes listen on? A pipe comes with it, for the answer.
    4 6 send back a TCP socket of this network namespace.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import select
import sys
import time

REPORT_FD = 99  # startup/prelude.bash writes there
GRACE_SECONDS = 0.03  # between SIGTERM and SIGKILL: enough for git to remove its lock
RIGHTS = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS)
RESET_SIGNALS = (_signal.SIGPIPE, _signal.SIGXFSZ, _signal.SIGINT, _signal.SIGQUIT)

channels: dict[int, int] = {}  # a running command's pid -> its channel to Reins
ending: set[int] = set()  # the pids among them that have been told to end
jobs: dict[int, int] = {}  # the pids among them that run in the background -> the job's number
settled: set[int] = set()  # processes that were alive while no command ran in the foreground
ports: dict[str, int] = {}  # the last answer of `listening_ports`
commands = 0  # how many have been asked for


def harden(confined: bool) -> None:
    """Adopt orphaned processes, and shield the launcher from the commands that it starts."""
    import ctypes  # heavy, and needed only on Linux

    libc = ctypes.CDLL(None)
    libc.prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER: daemons stay our descendants
    libc.prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE: a command cannot reach in and forge a status
    if confined:
        # Abstract sockets have no path to hide, and come with the host's network. Landlock
        # shuts out those made elsewhere; before Linux 6.12 these calls fail and do nothing.
        scope = (ctypes.c_uint64 * 3)(0, 0, 1)
        ruleset = libc.syscall(444, scope, ctypes.c_size_t(24), 0)  # landlock_create_ruleset
        if ruleset >= 0:
            libc.syscall(446, ruleset, 0)  # landlock_restrict_self
            os.close(ruleset)


def read_exactly(fd: int, size: int) -> bytes:
    data = b""
    while len(data) < size and (more := os.read(fd, size - len(data))):
        data += more
    return data


def send_status(channel: int, status: int, idle: bool = False) -> None:
    try:  # noqa: SIM105 (contextlib would cost a megabyte)
        os.write(channel, b"%d %d" % (status, commands if idle else 0))
    except OSError:
        pass
    os.close(channel)


def spawn(argv: list[str], env: dict[str, str], streams: list[tuple[int, int]]) -> int:
    """Start a program in a session of its own: no terminal, and a group to end as one."""
    try:
        return os.posix_spawn(
            argv[0],
            argv,
            env,
            file_actions=[(os.POSIX_SPAWN_DUP2, *pair) for pair in streams],
            setsid=True,
            setsigdef=RESET_SIGNALS,
            setsigmask=(),
        )
    except NotImplementedError:  # a Python built for an old glibc, as conda's is, lacks `setsid`
        return fork_and_exec(argv, env, streams)


def fork_and_exec(argv: list[str], env: dict[str, str], streams: list[tuple[int, int]]) -> int:
    """The same as `spawn`, but slower. It too returns only once the program has started."""
    failure, theirs = os.pipe()  # a successful exec closes it
    if (pid := os.fork()) == 0:
        try:
            os.setsid()
            for source, target in streams:
                os.dup2(source, target)
                os.set_inheritable(target, True)
            for signal in RESET_SIGNALS:
                _signal.signal(signal, _signal.SIG_DFL)
            _signal.pthread_sigmask(_signal.SIG_SETMASK, ())
            os.execve(argv[0], argv, env)
        except OSError as error:
            os.write(theirs, str(error).encode(errors="replace"))
        finally:
            os._exit(127)
    os.close(theirs)
    reason = os.read(failure, 4096)
    os.close(failure)
    if reason:
        raise OSError(reason.decode(errors="replace"))
    return pid


def start(channel: int, output: int, report: int) -> None:
    """Read a request from `channel`, and spawn its command."""
    global commands
    commands += 1
    for fd in (channel, output, report):
        os.set_inheritable(fd, False)
    try:
        size = int.from_bytes(read_exactly(channel, 4), "big")
        argv, cwd, env = marshal.loads(read_exactly(channel, size))
        os.chdir(cwd)
        pid = spawn(argv, env, [(output, 1), (output, 2), (report, REPORT_FD)])
        channels[pid] = channel
        if env.get("REINS_JOB", "").isdecimal():
            jobs[pid] = int(env["REINS_JOB"])
    except (OSError, EOFError) as error:
        os.write(output, f"The command could not start: {error}\n".encode(errors="replace"))
        send_status(channel, -1)
    os.close(output)
    os.close(report)


def reap() -> bool:
    """Report the commands that have ended. True if any process is still alive."""
    ended, alive = [], True
    try:
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            ended.append(child)
    except ChildProcessError:
        alive = False
    for pid, status in ended:
        if pid in channels:
            ending.discard(pid)
            jobs.pop(pid, None)
            code = os.waitstatus_to_exitcode(status)
            if code < 0:  # killed by a signal: report it as a shell does
                code = 128 - code
            # Only the first process of a namespace is sure to inherit every orphan.
            idle = not alive and os.getpid() == 1
            send_status(channels.pop(pid), code, idle)
    return alive


def process_tree(leader: int) -> set[int]:
    """The processes in a leader's session, and all that descend from them."""
    if sys.platform != "linux":
        return set()
    children: dict[int, list[int]] = {}
    found = []
    for name in os.listdir("/proc"):
        try:
            with open(f"/proc/{int(name)}/stat", "rb") as file:
                _, parent, _, session = file.read().rpartition(b")")[2].split()[:4]
        except (OSError, ValueError):
            continue
        children.setdefault(int(parent), []).append(int(name))
        if int(session) == leader:
            found.append(int(name))
    for pid in found:
        found += children.pop(pid, ())
    return set(found) - {os.getpid()}


def listening_ports() -> dict[str, int]:
    """The TCP ports at which the loopback answers, by their sockets' names in /proc."""
    found = {}
    anywhere = ("00000000", "0100007F", "01000000")  # how any address, 127.0.0.1 and ::1 end
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(table) as file:
            for fields in map(str.split, file):
                address, _, port = fields[1].partition(":")
                if fields[3] == "0A" and address.endswith(anywhere):
                    found[f"socket:[{fields[9]}]"] = int(port, 16)
    return found


def tcp_sockets(pid: int) -> set[str]:
    """The names of the TCP sockets that a process holds."""
    names = set()
    try:
        entries = list(os.scandir(f"/proc/{pid}/fd"))
    except OSError:
        return set()
    for entry in entries:
        try:
            name = os.readlink(entry)
            if name.startswith("socket:") and b"TCP" in os.getxattr(entry, "system.sockprotoname"):
                names.add(name)
        except OSError:
            continue
    return names


def send_servers(answer: int) -> None:
    """Write "port job" for each server. What a command left behind counts as job 0.

    A server of a command that is still running, such as a test's, is left out.
    """
    global ports
    if channels.keys() <= jobs.keys():
        settled.clear()
        settled.update(process_tree(os.getpid()))
    owners = dict.fromkeys(settled, 0)
    for leader, number in jobs.items():
        owners |= dict.fromkeys(process_tree(leader), number)
    held = {name: number for pid, number in owners.items() for name in tcp_sockets(pid)}
    if held.keys() - ports.keys():  # the kernel takes milliseconds to list them
        ports = listening_ports()
    lines = [f"{ports[name]} {number}\n" for name, number in held.items() if name in ports]
    try:  # noqa: SIM105
        os.write(answer, "".join(lines).encode())
    except OSError:
        pass
    os.close(answer)


def send_signal(signal: int, targets: set[int]) -> set[int]:
    """Signal processes and (negative) groups, and return those that exist."""
    existing = set()
    for target in sorted(targets):  # groups first, or a shell would live to report its children
        try:
            os.kill(target, signal)
        except OSError:
            continue
        existing.add(target)
    return existing


def terminate(leader: int, groups: set[int]) -> None:
    """End a leader's process tree and these groups: SIGTERM first, then SIGKILL."""
    if targets := send_signal(_signal.SIGTERM, process_tree(leader) | groups):
        time.sleep(GRACE_SECONDS)
        send_signal(_signal.SIGKILL, targets | process_tree(leader))


def serve(control: _socket.socket, groups: set[int]) -> None:
    """Answer Reins's requests and report finished commands, until Reins hangs up."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    _signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    _signal.signal(_signal.SIGCHLD, lambda *_: None)
    control.send(b"!")
    while True:
        watched = {channel: pid for pid, channel in channels.items() if pid not in ending}
        ready = select.select([control.fileno(), woken, *watched], [], [])[0]
        for pid in (watched[channel] for channel in ready if channel in watched):
            ending.add(pid)
            terminate(pid, {-pid})
        if woken in ready:
            os.read(woken, 4096)
        alive = reap()
        groups &= send_signal(0, groups)
        if control.fileno() not in ready:
            continue
        letter, extra, _, _ = control.recvmsg(1, _socket.CMSG_SPACE(12))
        match letter:
            case b"r":
                start(*memoryview(extra[0][2]).cast("i"))
                groups.update(-pid for pid in channels)
            case b"?":
                control.send(b"y" if alive or groups else b"n")
            case b"l":
                send_servers(*memoryview(extra[0][2]).cast("i"))
            case b"4":
                send_new_socket(control, _socket.AF_INET)
            case b"6":
                send_new_socket(control, _socket.AF_INET6)
            case _:
                return


def send_new_socket(control: _socket.socket, kind: int) -> None:
    try:
        made = _socket.socket(kind)
    except OSError:
        control.send(b"n")
        return
    control.sendmsg([b"y"], [(*RIGHTS, made.fileno().to_bytes(4, sys.byteorder))])
    made.close()


def main() -> None:
    control = _socket.socket(fileno=int(sys.argv[1]))
    os.closerange(3, control.fileno())
    os.closerange(control.fileno() + 1, 4096)
    os.set_inheritable(control.fileno(), False)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    is_init = os.getpid() == 1  # of its namespace: when it exits, the kernel ends the others
    if sys.platform == "linux":
        harden(confined=is_init)
    # The first process gets only those signals from inside that it has a handler for.
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    if not is_init:
        _signal.signal(_signal.SIGTERM, lambda *_: sys.exit())
    groups: set[int] = set()  # where there is no /proc, the only trace of a command's children
    try:
        serve(control, groups)
    finally:
        if not is_init and (reap() or groups):
            terminate(os.getpid(), groups)
            deadline = time.monotonic() + 1
            while reap() and time.monotonic() < deadline:
                send_signal(_signal.SIGKILL, process_tree(os.getpid()))
                time.sleep(0.002)
        os._exit(0)


if __name__ == "__main__":
    main()
