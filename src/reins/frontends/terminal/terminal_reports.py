"""What a terminal sends that nobody typed: reports of the focus, of the mouse, and of itself.

An earlier program may have asked for them, and ended without turning them off.
"""

import re

_REPORT = re.compile(
    r"""\x1b\[[IO]                        # focus
      | \x1b\[<[\d;]+[Mm] | \x1b\[M...    # mouse
      | \x1b\[[?>]?[\d;]+(?:[cnt]|\$y)    # attributes, status, size, modes
      | \x1b\[\?\d+u                      # keyboard flags
      | \x1b(?:\]\d+;|P>\|)[ -~]*(?:\a|\x1b\\)  # a colour, a version""",
    re.VERBOSE,
)
UNFINISHED = re.compile(r"\x1b(?:\[[<?>]?[\d;]*)?\Z")  # it may yet become a report


def without_reports(text: str) -> str:
    return _REPORT.sub("", text)
