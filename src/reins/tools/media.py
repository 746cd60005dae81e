"""Images and PDFs, for Read and for `@path`. A file is known by its first bytes, not its name."""

import base64
import io
import logging
import re
import struct
from pathlib import Path

from reins.core.actions import Outcome
from reins.core.errors import Refusal
from reins.core.messages import Media
from reins.core.text import count

# The strictest provider's limits, so that a session can move to any other.
MAX_IMAGE_BYTES = 3_750_000  # bytes; 5 MB in base64
MAX_IMAGE_SIDE = 8_000  # pixels
MAX_PDF_BYTES = 100_000_000
MAX_PDF_PAGES = 20
PDF = "application/pdf"
_SIGNATURES = {
    rb"\x89PNG\r\n\x1a\n": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a.{0,5}[^ -~]": "image/gif",
    rb"RIFF....WEBP": "image/webp",
    rb"%PDF-\d": PDF,
}
_ENDINGS = {"image/png": b"IEND", "image/jpeg": b"\xff\xd9"}


def media_type_of(path: Path) -> str | None:
    """The media type of an image or a PDF. None for any other file."""
    with path.open("rb") as file:
        start = file.read(12)
    return next((kind for sign, kind in _SIGNATURES.items() if re.match(sign, start, re.S)), None)


def read_media(path: Path, media_type: str, first: int, pages: int, room: int) -> Outcome:
    """Read an image, or `pages` pages of a PDF from page `first`, in about `room` characters."""
    if media_type == PDF:
        return _read_pdf(path, first, pages, room)
    return _read_image(path, media_type)


def _read_image(path: Path, media_type: str) -> Outcome:
    """Attach an image, unless it is damaged or too large.

    An image that a provider rejects would fail every later request too.
    """
    shrink = "Make a smaller copy, for instance with ImageMagick, and read that."
    if (size := path.stat().st_size) > MAX_IMAGE_BYTES:
        raise Refusal(f"{path} is an image of {size / 1e6:.1f} MB; the limit is 3.75 MB. {shrink}")
    content = path.read_bytes()
    try:
        width, height = _dimensions(content, media_type)
    except (struct.error, IndexError):
        width = height = 0
    if not width * height or _ENDINGS.get(media_type, b"") not in content:
        raise Refusal(f"{path} is a damaged image, or one that is still being written.")
    if max(width, height) > MAX_IMAGE_SIDE:
        raise Refusal(f"{path} is {width}x{height}; the limit is {MAX_IMAGE_SIDE} a side. {shrink}")
    media = Media(media_type, base64.b64encode(content).decode(), path.name)
    return Outcome(f"{path.name}: {media_type}, {width}x{height}", media=(media,))


def _dimensions(content: bytes, media_type: str) -> tuple[int, int]:
    """Read the width and height from the header of a PNG, GIF, JPEG or WebP image."""
    if media_type == "image/png":
        width, height = struct.unpack_from(">II", content, 16)
    elif media_type == "image/gif":
        width, height = struct.unpack_from("<HH", content, 6)
    elif media_type == "image/jpeg":
        at = 2
        while content[at + 1] not in (0xC0, 0xC1, 0xC2):  # the markers that start a frame
            if content[at + 1] == 0xFF:  # padding
                at += 1
            else:  # skip the marker and its segment
                at += 2 + struct.unpack_from(">H", content, at + 2)[0]
        height, width = struct.unpack_from(">HH", content, at + 5)
    elif content[12:16] == b"VP8X":
        width, height = (int.from_bytes(content[at : at + 3], "little") + 1 for at in (24, 27))
    elif content[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", content, 21)
        width, height = (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    else:
        width, height = (side & 0x3FFF for side in struct.unpack_from("<HH", content, 26))
    return width, height


def _read_pdf(path: Path, first: int, pages: int, room: int) -> Outcome:
    """Extract the text of a PDF's pages, and attach those that have none.

    Text costs a fraction of what page images do.
    """
    import pypdf

    if path.stat().st_size > MAX_PDF_BYTES:
        raise Refusal(f"{path} is a PDF of over {MAX_PDF_BYTES // 10**6} MB. Split it first.")
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it reports every small flaw on stderr
    parts: list[str] = []
    without_text = pypdf.PdfWriter()
    try:
        document = pypdf.PdfReader(path).pages
        if first > len(document):
            raise Refusal(f"{path} has {count(len(document), 'page')}. In a PDF, offset is a page.")
        for number in range(first, min(first + min(pages, MAX_PDF_PAGES), len(document) + 1)):
            text = document[number - 1].extract_text().strip()
            if not text:
                without_text.add_page(document[number - 1])
            parts.append(f"[Page {number} of {len(document)}]\n{text[:room] or '[No text.]'}")
            if (room := room - len(text)) <= 0:
                break
    except pypdf.errors.FileNotDecryptedError:
        raise Refusal(f"{path} is a PDF with a password. Save a copy without one.") from None
    except pypdf.errors.PyPdfError as error:
        raise Refusal(f"{path} is a damaged PDF: {error}") from None
    if number < len(document):
        parts.append(f"[More follows: go on with offset={number + 1}.]")
    if not without_text.pages:
        return Outcome("\n".join(parts))
    without_text.write(attachment := io.BytesIO())
    if attachment.tell() > MAX_IMAGE_BYTES:
        parts.append("[The pages with no text are too large to attach. Use a smaller limit.]")
        return Outcome("\n".join(parts))
    media = Media(PDF, base64.b64encode(attachment.getvalue()).decode(), path.name)
    return Outcome("\n".join([*parts, "[The pages with no text are attached.]"]), media=(media,))
