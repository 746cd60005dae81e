"""What a server's result looks like to the model."""

import base64
import json
from contextlib import suppress
from typing import Any

from mcp import types

from reins.core.actions import Outcome
from reins.core.errors import Refusal
from reins.run import Run
from reins.tools.media import media_type_of, read_media
from reins.tools.truncation import truncate
from reins.workspace.files import digest

MAX_IMAGES = 10


def outcome_of(run: Run, result: types.CallToolResult) -> Outcome:
    """Convert a server's result to text and images for the model."""
    parts: list[Outcome] = []
    for block in result.content:
        parts.append(
            _convert_block(run, block, show=sum(len(part.media) for part in parts) < MAX_IMAGES)
        )
    texts = [part.text for part in parts]
    structured = result.structured_content
    if structured is not None and not _is_duplicate(structured, texts):
        texts.append(json.dumps(structured, ensure_ascii=False, separators=(",", ":")))
    media = tuple(image for part in parts for image in part.media)
    return Outcome(truncate(run, "\n".join(texts)) or "(no output)", result.is_error, media)


def _convert_block(run: Run, block: object, show: bool) -> Outcome:
    match block:
        case types.TextContent(text=text):
            return Outcome(text)
        case types.ImageContent() | types.AudioContent():
            return _save_binary(run, block.data, block.mime_type, show)
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return Outcome(f"[{resource.uri}]\n{resource.text}")
        case types.EmbeddedResource(resource=types.BlobResourceContents() as blob):
            return _save_binary(run, blob.blob, blob.mime_type or "data", show)
        case types.ResourceLink():
            return Outcome(f"[{block.name}: {block.uri}] {block.description or ''}".rstrip())
    return Outcome("[Content of an unknown kind.]")


def _save_binary(run: Run, data: str, claimed: str, show: bool) -> Outcome:
    """Save binary content to a file. An image is also shown, if Read would show that file."""
    try:
        content = base64.b64decode(data)
    except ValueError:
        return Outcome(f"[{claimed} that is not valid base64.]")
    path = run.log.folder / "results" / digest(content)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    kind = media_type_of(path) or claimed
    saved = f"[{kind}, {len(content):,} bytes, saved as {path}]"
    if not (show and media_type_of(path) and kind.startswith("image/")):
        return Outcome(saved)
    try:
        return Outcome(saved, media=read_media(path, kind, 1, 1, 0).media)
    except Refusal as refusal:
        return Outcome(f"[{refusal}]")


def _is_duplicate(structured: Any, texts: list[str]) -> bool:
    """Whether the structured content only repeats the text.

    Most servers send both, for older clients. The model should pay for it once.
    """
    forms: list[Any] = [*texts, texts]
    with suppress(ValueError, RecursionError):
        values = [json.loads(text) for text in texts]
        forms += [*values, values]
    is_wrapped = isinstance(structured, dict) and len(structured) == 1
    return structured in forms or (is_wrapped and next(iter(structured.values())) in forms)
