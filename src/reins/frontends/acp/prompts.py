"""The editor's content blocks, as what the user typed and what is attached to it."""

import base64
import tempfile
from pathlib import Path
from urllib.parse import unquote, urlsplit

from reins.core.errors import Refusal, UsageError
from reins.core.messages import UserText
from reins.frontends.acp.rpc import Params
from reins.tools.media import PAGES_AT_ONCE, media_type_of, read_media

LONGEST_RESOURCE = 2_000_000  # characters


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
    """A link becomes an `@path`, so the policy decides on it as it does at the terminal."""
    typed = ""
    parts: list[UserText] = []
    for block in blocks:
        match block:
            case _Text(text):
                typed += text
            case _Link(uri):
                name = _name(uri)
                typed = _with_word(typed, f'@"{name}"' if uri.startswith("file:") else name)
            case _Image(data):
                parts.append(_binary(f"image {len(parts) + 1}", data))
            case _Resource(contents):
                typed = _with_word(typed, f"`{_name(contents.uri)}`")
                parts.append(_embedded(contents))
    if not parts:
        return typed.strip(), None
    media = tuple(each for part in parts for each in part.media)
    return typed.strip() or "See the image.", UserText("\n\n".join(p.text for p in parts), media)


def _with_word(typed: str, word: str) -> str:
    return f"{typed}{' ' if typed[-1:].strip() else ''}{word} "


def _name(uri: str) -> str:
    """A file's path, with the lines if some are selected; any other address as it is."""
    if not uri.startswith("file:"):
        return uri
    parts = urlsplit(uri)
    return unquote(parts.path) + (f"#{parts.fragment.replace(':', '-')}" if parts.fragment else "")


def _embedded(contents: _Contents) -> UserText:
    name = _name(contents.uri)
    if contents.text is None:
        return _binary(name, contents.blob)
    if len(contents.text) > LONGEST_RESOURCE:
        raise UsageError(f"{name} has over {LONGEST_RESOURCE:,} characters. Attach a part of it.")
    return _attached(name, UserText(contents.text))


def _binary(name: str, data: str) -> UserText:
    """Read as the Read tool would: an image that a provider rejects spoils every later request."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "attachment")
        try:
            path.write_bytes(base64.b64decode(data))
        except ValueError:
            raise UsageError(f"The attachment ({name}) is not valid base64.") from None
        if (media_type := media_type_of(path)) is None:
            raise UsageError(f"The attachment ({name}) is not text, PNG, JPEG, GIF, WebP or PDF.")
        try:
            outcome = read_media(path, media_type, 1, PAGES_AT_ONCE, LONGEST_RESOURCE)
        except Refusal as refusal:
            raise UsageError(str(refusal).replace(str(path), f"The attachment ({name})")) from None
    return _attached(name, UserText(outcome.text, outcome.media))


def _attached(name: str, content: UserText) -> UserText:
    return UserText(f'<attached path="{name}">\n{content.text}\n</attached>', content.media)
