"""Turns the editor's content blocks into what the user typed and what is attached to it."""

import base64
import tempfile
from pathlib import Path
from urllib.parse import unquote, urlsplit

from reins.core.errors import Refusal, UsageError
from reins.core.messages import UserText
from reins.frontends.acp.rpc import Params
from reins.tools.media import MAX_PDF_PAGES, media_type_of, read_media

MAX_RESOURCE_LENGTH = 2_000_000  # characters


class _Text(Params, frozen=True, tag="text"):
    text: str


class _Image(Params, frozen=True, tag="image"):
    data: str


class _Link(Params, frozen=True, tag="resource_link"):
    uri: str


class _Contents(Params, frozen=True):
    uri: str
    text: str | None = None
    blob: str = ""


class _Resource(Params, frozen=True, tag="resource"):
    resource: _Contents


Block = _Text | _Image | _Link | _Resource


def read_prompt(blocks: list[Block]) -> tuple[str, UserText | None]:
    """Return the typed text and the attachments, if any.

    A link becomes an `@path`, so the policy decides on it as it does at the terminal.
    """
    typed = ""
    parts: list[UserText] = []
    for block in blocks:
        match block:
            case _Text(text):
                typed += text
            case _Link(uri):
                name = _display_name(uri)
                if uri.startswith("file:"):
                    name = f'@"{name}"'
                typed = _append_word(typed, name)
            case _Image(data):
                parts.append(_read_binary(f"image {len(parts) + 1}", data))
            case _Resource(contents):
                typed = _append_word(typed, f"`{_display_name(contents.uri)}`")
                parts.append(_read_resource(contents))
    if not parts:
        return typed.strip(), None
    media = tuple(each for part in parts for each in part.media)
    return typed.strip() or "See the image.", UserText("\n\n".join(p.text for p in parts), media)


def _append_word(typed: str, word: str) -> str:
    if typed and not typed[-1].isspace():
        typed += " "
    return f"{typed}{word} "


def _display_name(uri: str) -> str:
    """Return a file's path, with the lines if some are selected; any other address as it is."""
    if not uri.startswith("file:"):
        return uri
    parts = urlsplit(uri)
    name = unquote(parts.path)
    if parts.fragment:
        name += f"#{parts.fragment.replace(':', '-')}"
    return name


def _read_resource(contents: _Contents) -> UserText:
    name = _display_name(contents.uri)
    if contents.text is None:
        return _read_binary(name, contents.blob)
    if len(contents.text) > MAX_RESOURCE_LENGTH:
        raise UsageError(
            f"{name} has over {MAX_RESOURCE_LENGTH:,} characters. Attach a part of it."
        )
    return _as_attachment(name, UserText(contents.text))


def _read_binary(name: str, data: str) -> UserText:
    """Decode an image or a PDF, and check it as the Read tool would.

    An image that a provider rejects would spoil every later request.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "attachment")
        try:
            path.write_bytes(base64.b64decode(data))
        except ValueError:
            raise UsageError(f"The attachment ({name}) is not valid base64.") from None
        if (media_type := media_type_of(path)) is None:
            raise UsageError(f"The attachment ({name}) is not text, PNG, JPEG, GIF, WebP or PDF.")
        try:
            outcome = read_media(path, media_type, 1, MAX_PDF_PAGES, MAX_RESOURCE_LENGTH)
        except Refusal as refusal:
            raise UsageError(str(refusal).replace(str(path), f"The attachment ({name})")) from None
    return _as_attachment(name, UserText(outcome.text, outcome.media))


def _as_attachment(name: str, content: UserText) -> UserText:
    return UserText(f'<attached path="{name}">\n{content.text}\n</attached>', content.media)
