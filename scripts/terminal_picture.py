"""Makes the README's picture from a real run of `reins` on a pseudo-terminal.

Usage: python scripts/terminal_picture.py [--model MODEL] [--light] [--out FILE]

The task is the bill demo, and the model is by default the embedded one, which must have been
downloaded (`reins demo` does that). The picture is the emulator's screen, cell for cell.
"""

import argparse
import os
import shutil
import sys
import tempfile
from html import escape
from itertools import groupby
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.command import Reins  # noqa: E402
from support.terminal import Screen, Terminal  # noqa: E402

from reins import demos  # noqa: E402
from reins.workspace.places import cache_home  # noqa: E402

COLUMNS, CELL, ROW, MARGIN = 96, 8.4, 19, 20
COLOURS = {  # in a dark theme, and in a light one
    "background": ("#16181d", "#ffffff"),
    "default": ("#dcdfe4", "#1f2328"),
    "red": ("#f07178", "#cd3131"),
    "green": ("#8fcf7a", "#107c10"),
    "cyan": ("#62c6d4", "#0598bc"),
    "magenta": ("#cf8fe8", "#bc05bc"),
}
FONT = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"


class DimmingScreen(Screen):
    """pyte has no dim, so its blink stands in."""

    def select_graphic_rendition(self, *codes, **more):
        super().select_graphic_rendition(*(5 if code == 2 else code for code in codes), **more)


def run(model):
    """The rows of the screen, once the task has ended."""
    source = demos.find("bill")
    demo = demos.load(source)
    with tempfile.TemporaryDirectory() as folder:
        reins = Reins(Path(folder).resolve())
        reins.project = shutil.copytree(source / "project", reins.home / "bill")
        env = {"XDG_CACHE_HOME": str(cache_home().parent)}
        env |= {name: os.environ[name] for name in ("REINS_THREADS",) if name in os.environ}
        flags = ["--model", model, "--check", demo.check]
        with Terminal(
            reins, *flags, env=env, size=(COLUMNS, 200), screen=DimmingScreen
        ) as terminal:
            terminal.ready()
            terminal.send(demo.task)
            terminal.see("changed: bill.py", seconds=3_600)
            terminal.ready()
            print(terminal.text)
            if not terminal.status.endswith("✓ verified"):
                sys.exit("The run did not end verified, so no picture was made.")
            screen = terminal.screen
            return [
                [screen.buffer[y][x] for x in range(COLUMNS)] for y in range(len(terminal.rows))
            ]


def spans(cells, colours):
    column = 0
    for (colour, bold, dim, italic), group in groupby(
        cells, lambda cell: (cell.fg, cell.bold, cell.blink, cell.italics)
    ):
        run = [cell.data for cell in group]
        text = "".join(run)
        if words := text.strip().replace(" ", "\N{NO-BREAK SPACE}"):
            x = MARGIN + CELL * (column + len(text) - len(text.lstrip()))
            style = ' font-weight="bold"' * bold + ' fill-opacity=".62"' * dim
            style += ' font-style="italic"' * italic
            yield (
                f'x="{x:.1f}" textLength="{CELL * len(words):.1f}" fill="{colours[colour]}"{style}',
                words,
            )
        column += len(run)


def svg(rows, colours):
    width, height = round(2 * MARGIN + CELL * COLUMNS), 2 * MARGIN + ROW * len(rows)
    texts = [
        f'<text y="{MARGIN + ROW * number + 14}" {attributes}>{escape(words)}</text>'
        for number, cells in enumerate(rows)
        for attributes, words in spans(cells, colours)
    ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="{FONT}" font-size="14">',
            f'<rect width="100%" height="100%" rx="8" fill="{colours["background"]}"/>',
            *texts,
            "</svg>\n",
        ]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="local")
    parser.add_argument("--light", action="store_true", help="in a light theme's colours")
    parser.add_argument("--out", type=Path, default=ROOT / "docs/images/terminal.svg")
    args = parser.parse_args()
    theme = {name: pair[args.light] for name, pair in COLOURS.items()}
    args.out.write_text(svg(run(args.model), theme), encoding="utf-8")
