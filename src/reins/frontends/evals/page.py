"""The report as a page, from which each run's own page is one click away."""

from collections import defaultdict
from html import escape
from pathlib import Path
from urllib.parse import quote

from reins.core.text import printable
from reins.evals.report import Report
from reins.evals.results import DIFF, GRADE, Record
from reins.frontends.evals.table import notes, rows
from reins.frontends.exports.masking import masked, notice
from reins.frontends.exports.record import load
from reins.frontends.viewer import is_current, page
from reins.sessions.log import LOG_NAME, read_log
from reins.workspace.files import write_atomically

INDEX, SESSION = "index.html", "session.html"
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Reins eval</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { margin: 2rem auto; padding: 0 1rem; max-width: 75rem }
div { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem 1.2rem .3rem 0; text-align: left; vertical-align: top }
tr { border-bottom: 1px solid #8884 }
th { white-space: pre }
tbody th { font-weight: normal }
td p { margin: 0 }
small, small a { color: light-dark(#555, #aaa) }
.solved { color: light-dark(#116329, #56d364) }
.unsolved { color: light-dark(#a40e26, #ff7b72) }
.error, .cut { color: light-dark(#7d4e00, #e3b341) }
</style>"""
_EXTRAS = {DIFF: "diff", GRADE: "grade"}


def write_pages(report: Report, folder: Path) -> Path:
    """Write the report's page and each run's that is missing or outdated. Return its path."""
    cells = defaultdict(list)
    reasons = [record.reason for record in report.results]
    (reasons, remarks), secrets = masked([reasons, list(notes(report))])
    for record, reason in zip(report.results, reasons, strict=True):
        _write_session(folder / record.folder)
        cells[record.task, record.config].append(_run_html(record, reason, folder))
    names = [config.name for config in report.configs]
    grid = []
    for task in sorted({record.task for record in report.results}):
        grid.append([_escape(task), *("".join(cells[task, name]) for name in names)])
    parts = [
        _HEAD,
        f"<h1>Eval: {_escape(folder.name)}</h1>",
        _table_html([list(map(_escape, row)) for row in rows(report)]),
        *(f"<p>{_escape(note)}</p>" for note in remarks),
        "<h2>Runs</h2>",
        _table_html([["task", *map(_escape, names)], *grid]),
        f"<p><small>{notice(secrets)} The diff and grade files are not masked.</small></p>",
    ]
    write_atomically(folder / INDEX, "\n".join(parts).encode())
    return folder / INDEX


def _write_session(run: Path) -> None:
    if is_current(run / SESSION) or not (log := run / LOG_NAME).exists():
        return
    write_atomically(run / SESSION, page(load(log, read_log(log)[0])).encode())


def _run_html(record: Record, reason: str, folder: Path) -> str:
    def link(name: str, label: str, kind: str = "") -> str:
        path = f"{record.folder}/{name}"
        if not (folder / path).exists():
            return ""
        return f'<a class="{kind}" href="{quote(path)}">{label}</a>'

    facts = map(_escape, filter(None, [record.stop, record.verdict, reason]))
    extras = filter(None, (link(name, label) for name, label in _EXTRAS.items()))
    status = link(SESSION, record.status, record.status) or record.status
    return f"<p>{status} <small>{' · '.join([*facts, *extras])}</small></p>"


def _table_html(table: list[list[str]]) -> str:
    head = "".join(f"<th>{cell}</th>" for cell in table[0])
    body = "\n".join(
        f"<tr><th>{label}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
        for label, *cells in table[1:]
    )
    return f"<div><table><thead><tr>{head}</tr></thead><tbody>\n{body}\n</tbody></table></div>"


def _escape(text: str) -> str:
    return escape(printable(text))
