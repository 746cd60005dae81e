"""`reins tokens`: text as a model reads it."""

import argparse
import json
import os
import sys

from reins.core.errors import UsageError
from reins.core.text import count, printable
from reins.core.tokens import estimate_text
from reins.frontends.flags import root_of
from reins.models.embedded.vocabulary import can_tokenize, tokenize
from reins.models.names import default_model, full_name
from reins.models.providers import PROVIDERS
from reins.settings import load_settings, variables

MAX_BYTES = 10_000_000  # bytes
NO_EXTRA = "no tokenizer is installed.\nThe `tokens` extra adds one."
NO_TOKENIZER = (
    "Reins has no tokenizer for {}.\n`--model local` shows the pieces of a real one, and "
    "`--model local/OWNER/REPOSITORY` those of an open model."
)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("text", nargs="+", metavar="TEXT|FILE", help="some text, a file's name, or - for stdin")
    add("--model", metavar="PROVIDER/NAME", help="whose tokens (default: the model you would use)")
    add("--count", action="store_true", help="leave out the pieces")
    add("-C", dest="cwd", default=".", metavar="DIR", help="the project's folder")


def main(args: argparse.Namespace) -> int:
    origin, text = _read_text(args)
    settings = load_settings(root_of(args))
    variables.export(settings.exports)
    model = args.model or settings.options.get("model") or default_model()
    model = full_name(model)
    size = count(len(text), "character") + origin
    provider = model.partition("/")[0]
    if provider not in (*PROVIDERS, "local", "script"):
        raise UsageError(f"{model!r} is not a model's name. Try --model local.")
    if provider == "local" and can_tokenize(model):
        tokenizer, pieces = tokenize(model, text)
        if not args.count:
            for token, piece in pieces:
                print(f"{token:>7}  {printable(json.dumps(piece, ensure_ascii=False))}")
        summary = f"{count(len(pieces), 'token')} for {size}, by the tokenizer of {tokenizer}"
    else:
        summary = f"about {count(estimate_text(text), 'token')} for {size}: an estimate, since "
        if provider == "local":
            summary += NO_EXTRA
        else:
            summary += NO_TOKENIZER.format(model)
    print(printable(summary))
    return 0


def _read_text(args: argparse.Namespace) -> tuple[str, str]:
    """Where the text is from, and the text. The summary says so, since a typo reads as text."""
    words = " ".join(args.text)
    path = root_of(args) / words
    if words == "-":
        origin, data = " from stdin", sys.stdin.buffer.read(MAX_BYTES + 1)
    elif os.path.isfile(path):  # unlike Path's, it takes text that is too long for a name
        with path.open("rb") as file:
            origin, data = f" in {words}", file.read(MAX_BYTES + 1)
    else:
        origin, data = " of text", os.fsencode(words)
    if len(data) > MAX_BYTES:
        raise UsageError(
            f"That is over {MAX_BYTES // 10**6} MB, more than any model reads at once."
        )
    try:
        return origin, data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError("That is not UTF-8 text. `iconv -t UTF-8` converts other kinds.") from None
