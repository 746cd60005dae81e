"""An audit as text."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from reins.audit import Finding
from reins.audit.enforcement import Status
from reins.audit.sorting import Kind
from reins.core.text import count, printable, shorten

NOTICE = """\
The sorting is heuristic: it matches English words, and uses no model. What is called enforced
was put to the real policy, in {mode} mode, and is named below its sentence. Where a rule might
forbid more than the sentence does, none is proposed."""
_WIDTH = 200
_RULES = ("deny", "ask", "gates")  # the settings that are lists


def report(findings: dict[str, list[Finding]], mode: str) -> str:
    """Format the findings of each file, then the settings to add and the totals."""
    everything = [finding for found in findings.values() for finding in found]
    lines = [NOTICE.format(mode=mode)]
    for name, found in findings.items():
        lines += ["", name, *(line for finding in found for line in _describe(finding))]
    if settings := _settings(everything):
        lines += ["", "To enforce more, add to .reins/settings.toml:", *settings]
    kinds = Counter(finding.kind for finding in everything)
    statuses = Counter(finding.status for finding in everything)
    lines += [
        "",
        " · ".join(f"{kind}: {kinds[kind]:,}" for kind in get_args(Kind)),
        f"{count(len(everything), 'sentence')} · "
        + " · ".join(f"{status}: {statuses[status]:,}" for status in get_args(Status)),
    ]
    return printable("\n".join(lines))


def _describe(finding: Finding) -> Iterator[str]:
    yield f"{finding.sentence.line:>4}  {shorten(finding.sentence.text, _WIDTH)}"
    yield f"        {finding.kind} · {finding.status}"
    for guard in finding.guards:
        if guard.how:
            yield f"        {'but' if guard.status == 'only asks' else 'by'} {guard.how}"
        if guard.setting:
            key, value = guard.setting
            if key in _RULES:
                value = f"[{value}]"
            yield f"        to enforce: {key} = {value}"
    if finding.status == "partly enforced" and finding.unread:
        yield f"        but nothing was found for: {', '.join(finding.unread)}"


def _settings(findings: list[Finding]) -> list[str]:
    """The rules, ready to paste. A limit has one value, which is the user's to pick."""
    wanted = [guard.setting for finding in findings for guard in finding.guards if guard.setting]
    lines = []
    for effect in _RULES:
        if rules := dict.fromkeys(value for key, value in wanted if key == effect):
            lines.append(f"  {effect} = [{', '.join(rules)}]")
    return lines
