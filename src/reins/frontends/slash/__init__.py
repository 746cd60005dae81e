"""The slash commands, for the terminal and for editors. This file is their table.

A command is one function and one row. /help, completion and the list that an editor shows are all
made from the table. The function gets the front end and whatever was typed after the command's
name. It reports a mistake by raising `UsageError`. It knows the front ends only by the protocols in
`command.py`.
"""

from reins.frontends.slash import jobs, reports, sessions, setup, work
from reins.frontends.slash.command import Shared, Terminal, TerminalOnly

__all__ = ["COMMANDS", "Shared", "TerminalOnly"]


async def _help(terminal: Terminal, _: str) -> None:
    terminal.show_help()


async def _exit(terminal: Terminal, _: str) -> None:
    terminal.leave()


COMMANDS: dict[str, Shared | TerminalOnly] = {
    "help": TerminalOnly(_help, "list the commands and keys", runs_during_task=True),
    "status": Shared(reports.status, "show how this session is set up", runs_during_task=True),
    "model": TerminalOnly(setup.model, "go on with another model, and remember it", "[NAME]"),
    "effort": Shared(setup.effort, "choose how hard the model thinks", "[LEVEL]"),
    "mode": TerminalOnly(setup.mode, "choose what needs approval", "[MODE]"),
    "plan": TerminalOnly(setup.plan, "plan first, and change nothing", "[TASK]"),
    "add-dir": Shared(setup.add_dir, "let the agent change one more folder", "DIR"),
    "mcp": Shared(reports.mcp, "show the MCP servers and their tools", activity="Connecting"),
    "permissions": Shared(
        setup.permissions,
        "show the rules in force",
        runs_during_task=True,
        editor_about="show the mode, the sandbox and the rules",
    ),
    "jobs": Shared(jobs.jobs, "list or end background jobs", "[stop N]", runs_during_task=True),
    "forward": Shared(jobs.forward, "share a port with the sandbox", "PORT", runs_during_task=True),
    "check": Shared(
        work.check_now,
        "run the check now",
        activity="Checking",
        editor_about="run the session's check now",
    ),
    "verify": Shared(
        work.verify, "judge all that this branch changes", "[BASE]", activity="Verifying"
    ),
    "diff": Shared(work.diff, "show what the last task changed", "[--all]", editor_arguments=False),
    "undo": Shared(
        work.undo_task, "revert what the last task changed", "[--redo]", editor_arguments=False
    ),
    "rewind": TerminalOnly(work.rewind, "go back to an earlier message"),
    "resume": TerminalOnly(sessions.resume, "go on with another session", "[ID]"),
    "fork": TerminalOnly(sessions.fork, "go on in a copy of this session", "[NAME]"),
    "clear": TerminalOnly(sessions.clear, "start a new session"),
    "cost": TerminalOnly(reports.cost, "show tokens and spend", runs_during_task=True),
    "context": TerminalOnly(
        reports.context_chart, "show what fills the window", runs_during_task=True
    ),
    "compact": Shared(
        reports.compact,
        "replace the history with a summary",
        "[FOCUS]",
        editor_about="replace the history with a checked summary",
    ),
    "handoff": TerminalOnly(sessions.handoff, "write a brief for a new session"),
    "memory": TerminalOnly(reports.memory, "list the loaded instructions"),
    "init": TerminalOnly(reports.init, "draft an AGENTS.md"),
    "view": TerminalOnly(
        sessions.view_page, "open this session in the browser", runs_during_task=True
    ),
    "export": Shared(sessions.export_to_file, "write this session to a file", "[FILE]"),
    "copy": TerminalOnly(sessions.copy, "copy the last answer", "[N]", runs_during_task=True),
    "exit": TerminalOnly(_exit, "leave", runs_during_task=True),
}
