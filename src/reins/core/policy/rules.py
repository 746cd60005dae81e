"""Permission rules, written `Tool` or `Tool(specifier)`, and what each of them matches."""

import re
import sys
from collections.abc import Callable, Iterable
from functools import cache
from posixpath import normpath
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from reins.core.actions import Kind
from reins.core.errors import UsageError
from reins.core.lazy import LazyModule, lazy_pattern
from reins.core.registry import ALIASES, is_edit, kind_of_tool
from reins.core.text import shorten

if TYPE_CHECKING:
    from reins.core.policy import hosts, readings
else:
    readings = LazyModule("reins.core.policy.readings")
    hosts = LazyModule("reins.core.policy.hosts")

Effect = Literal["allow", "ask", "deny"]
FOLD_CASE = sys.platform == "darwin"  # there, `.ENV` opens `.env`

_FOREIGN_FLAGS = ("--allowedTools", "--disallowedTools", "--settings")
_RULE = lazy_pattern(r"([\w*.-]+)(?:\((.*)\))?", re.DOTALL)
_DOMAIN = lazy_pattern(r"domain:\s*([\w*.-]+|\[[0-9a-f:.]+\]|[0-9a-f:.]*:[0-9a-f.]*:[0-9a-f:.]*)")
_WILD = lazy_pattern(r"[*?\[\\]")
_ODD_PATH = r"""["'`,|;:=\\{$%\s]"""
# A rule for one of these tools holds for every built-in tool of the same kind.
_FAMILIES: dict[Kind | None, str] = {
    "read": "Read",
    "edit": "Edit",
    "shell": "Bash",
    "fetch": "WebFetch",
}


class Bases(Struct, frozen=True):
    """The folders that the paths in a rule start from."""

    root: str  # `x` and `./x`
    source: str  # `/x`
    home: str  # `~/x`
    resolve: Callable[[str], str] = normpath  # follows links


class Area(Struct, frozen=True):
    """The paths that `glob` matches below `base`, and everything inside them."""

    base: str
    glob: str = ""  # empty: `base` itself

    def holds(self, path: str) -> bool:
        """Whether this absolute path lies in the area."""
        if not inside(path, self.base):
            return False
        below = path[len(self.base) :].lstrip("/")
        return not self.glob or bool(below and _compile(self.glob).search(below))


class Rule(Struct, frozen=True):
    """One parsed permission rule, such as `Bash(npm test *)` in an allow list."""

    effect: Effect
    text: str  # as written
    source: str  # a flag or a file
    tool: str
    specifier: str = ""  # empty: every use of the tool
    areas: tuple[Area, ...] = ()  # of a Read or Edit rule
    remembered: bool = False  # saved by an "always" answer
    readings: tuple[str, ...] = ()  # of a Bash deny or ask rule: what else its author may mean

    def __str__(self) -> str:
        return f"{self.effect} {self.text} from {self.source}"

    @property
    def is_foreign(self) -> bool:
        """Whether it was written for Claude Code."""
        return self.source.endswith(".json") or self.source.startswith(_FOREIGN_FLAGS)

    @property
    def is_listed(self) -> bool:
        """Whether `--allowedTools` gave it. That list grants no tool that it does not name."""
        return self.source == "--allowedTools"

    @property
    def may_leave_sandbox(self) -> bool:
        """Whether this rule can let a command run outside the sandbox.

        Not if it was written for another agent or saved by "always": nobody was asked about that.
        """
        return not self.is_foreign and not self.remembered

    def covers(self, tool: str) -> bool:
        """Whether the rule is about this tool: by name, wildcard, family or MCP server."""
        if self.tool.startswith("mcp__") and tool.startswith(self.tool + "__"):
            return self.tool.count("__") == 1  # it names the whole server
        if self.is_listed and not self.specifier:
            return wildcard(self.tool, tool)
        return wildcard(self.tool, tool) or self.tool == _family_of(tool)

    def matches_path(self, path: str) -> bool:
        return not self.specifier or any(area.holds(path) for area in self.areas)

    def matches(self, subject: str) -> bool:
        """Whether it matches this command, host or type of agent."""
        return any(
            wildcard(pattern, subject)
            or (pattern.endswith(" *") and wildcard(pattern[:-2], subject))
            for pattern in (self.specifier or "*", *self.readings)
        )


def parse_rule(effect: Effect, text: str, source: str, bases: Bases) -> Rule:
    """Parse one rule. Raises `UsageError` if it cannot be read, or could never match."""
    text = text.strip()

    def error(advice: str) -> UsageError:
        return UsageError(f"{source}: cannot read the rule `{shorten(text, 80)}`. {advice}")

    found = _RULE.fullmatch(text)
    if not found and re.fullmatch(r"[a-z][\w ./-]{,60}", text):
        raise error(f"For a command, write Bash({text} *).")
    if not found or "\0" in text:
        raise error("Write one rule at a time, as Tool or Tool(specifier): Bash(npm test *).")
    tool = "Agent" if found[1] == "Task" else found[1]
    specifier = "*" if found[2] is None else found[2].strip()
    if not specifier:
        raise error(f"The brackets are empty. For every use of the tool, write {tool}.")
    if specifier == "*":
        return Rule(effect, text, source, tool)
    if re.search(r"\)[\s,]+(?:Bash|Read|Edit|Write|WebFetch)\(", specifier):
        raise error("Write one rule at a time.")
    areas: tuple[Area, ...] = ()
    others: set[str] = set()
    match tool := "Edit" if is_edit(tool) else _family_of(tool):
        case "Read" | "Edit":
            try:
                areas = _parse_areas(specifier, effect, bases)
                if effect != "allow" and re.search(_ODD_PATH, specifier):
                    for path in readings.of_path(specifier):
                        areas += _parse_areas(path, effect, bases)
            except (ValueError, re.error):
                raise error("Write a path or a gitignore pattern with no `!`: src/**.") from None
        case "Bash":
            specifier = re.sub(r" +", " ", re.sub(r":\*\Z", " *", specifier))
            if effect != "allow" and re.search(r"[\"'`,:]", specifier):
                others = set(readings.of_command(specifier)) - {specifier}
        case "WebFetch":
            if not (domain := _DOMAIN.fullmatch(specifier.lower())):
                raise error("Name a host, with no scheme or port: WebFetch(domain:example.com).")
            specifier = plain_host(domain[1])
        case "Host":
            if not hosts.parse_host(specifier := specifier.lower()):
                raise error(hosts.HOW_TO_WRITE)
        case _ if tool.startswith("mcp__"):
            raise error(f"A rule for an MCP tool takes no specifier: write {tool}.")
    return Rule(effect, text, source, tool, specifier, areas, readings=tuple(sorted(others)))


def _family_of(tool: str) -> str:
    """The tool whose rules also apply to this one, such as Edit for Write; else the tool itself."""
    return _FAMILIES.get(kind_of_tool(ALIASES.get(tool, tool)), tool)


def _parse_areas(pattern: str, effect: Effect, bases: Bases) -> tuple[Area, ...]:
    """The areas that the path pattern of a Read or Edit rule stands for."""
    if pattern.startswith("!"):
        raise ValueError(pattern)
    if pattern.startswith("//"):
        starts = [("/", pattern)]
    elif pattern == "~" or pattern.startswith("~/"):
        starts = [(bases.home, pattern[1:])]
    elif pattern.startswith("/"):
        # One slash is easily meant as absolute, and a restriction must not miss in silence.
        starts = [(bases.source, pattern)]
        if effect != "allow":
            starts.append(("/", pattern))
    elif "/" in pattern.rstrip("/") or pattern.rstrip("/") in (".", ".."):
        starts = [(bases.root, pattern)]
    else:
        starts = [(bases.root, "**/" + pattern)]
    areas = [_parse_area(base, rest) for base, rest in starts]
    if len(areas) == 2 and areas[1].base == "/":
        areas.pop()  # `/**` means the project, not the whole disk
    if effect != "allow":  # what a denied link leads to is denied too
        areas += [Area(bases.resolve(area.base), area.glob) for area in areas]
    return tuple(dict.fromkeys(areas))


def _parse_area(base: str, pattern: str) -> Area:
    """Make an area, moving the pattern's leading folders that have no wildcard into its base."""
    names = [name for name in pattern.split("/") if name not in ("", ".")]
    while names and names[-1] == "**":
        names.pop()
    while names and not _WILD.search(names[0]):
        base = normpath(f"{base.rstrip('/')}/{names.pop(0)}")
    if glob := "/".join(names):
        _compile(glob)
    return Area(base, glob)


@cache
def _compile(glob: str) -> re.Pattern[str]:
    from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

    # Alone, a last `*` would match a folder but not what is inside it.
    expression, _ = GitIgnoreBasicPattern.pattern_to_regex(re.sub(r"/\*\Z", "/?*", "/" + glob))
    if not expression:
        raise ValueError(glob)
    if FOLD_CASE:
        return re.compile(expression, re.DOTALL | re.IGNORECASE)
    return re.compile(expression, re.DOTALL)


def literal_pattern(path: str) -> str:
    """The pattern that matches just this path."""
    return _WILD.sub(r"\\\g<0>", path)


def first(rules: Iterable[Rule], effect: Effect, test: Callable[[Rule], bool]) -> Rule | None:
    """The first rule with this effect that passes `test`."""
    return next((rule for rule in rules if rule.effect == effect and test(rule)), None)


def inside(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies below it."""
    if FOLD_CASE:
        path, folder = path.lower(), folder.lower()
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def under(path: str, folders: Iterable[str]) -> bool:
    """Whether `path` is inside any of these folders."""
    return any(inside(path, folder) for folder in folders)


def wildcard(pattern: str, text: str) -> bool:
    """Match text against a pattern in which only `*` is special. It never backtracks."""
    head, *rest = pattern.split("*")
    if not rest or not text.startswith(head):
        return pattern == text
    position = len(head)
    for piece in rest[:-1]:
        if (position := text.find(piece, position)) < 0:
            return False
        position += len(piece)
    return text.endswith(rest[-1], position)


def plain_host(host: str) -> str:
    """Normalise a host name: lower case, with no IPv6 brackets and no final dot."""
    return host.lower().strip("[]").rstrip(".")
