import base64
import struct
import zlib

import pypdf
import pytest
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject
from support.provider import FORMATS, MockProvider
from support.script import calls, read, say


def png(width, height):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    pixels = zlib.compress(bytes((width + 1) * height))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    )


def save_pdf(path, texts, password=None):
    writer = pypdf.PdfWriter()
    for text in texts:
        page = writer.add_blank_page(200, 200)
        font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
        font = DictionaryObject({NameObject(key): NameObject(name) for key, name in font.items()})
        fonts = DictionaryObject({NameObject("/F"): font})
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        content = DecodedStreamObject()
        content.set_data(f"BT /F 12 Tf 10 100 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
    if password:
        writer.encrypt(password)
    writer.write(path)


@pytest.mark.parametrize("format", FORMATS)
def test_images_and_scans_reach_the_model_by_read_and_by_mention(reins, format):
    reins.write({"a.png": png(3, 2), "b.png": png(4, 4)})
    save_pdf(reins.project / "scan.pdf", ["First page", ""])
    model = "chat/gpt-6-mock" if format == "chat" else None
    replies = [calls(read("b.png"), read("scan.pdf")), say("Seen.")]
    with MockProvider(format, replies, model=model) as mock:
        done = reins.task(mock, prompt="Look at @a.png")
    first, second = (request.text for request in mock.requests)
    assert done.code == 0 and not mock.rejections
    assert base64.b64encode(png(3, 2)).decode() in first
    assert base64.b64encode(png(4, 4)).decode() in second
    assert "First page" in second and base64.b64encode(b"%PDF-1").decode() in second


def test_a_model_that_cannot_see_is_told_so(reins):
    reins.write({"a.png": png(3, 2)})
    with MockProvider("chat", [read("a.png"), say("I cannot see it.")]) as mock:
        reins.task(mock)
    assert (
        "this model cannot see" in mock.requests[1].text and "base64" not in mock.requests[1].text
    )


def test_what_a_provider_would_reject_is_kept_out(reins):
    start = png(1, 1)
    reins.write({"wide.png": png(8_001, 1), "big.png": start + bytes(4_000_000)})
    reins.write({"cut.png": start[:18], "cut.pdf": b"%PDF-1.7\nnothing"})
    reins.write({"half.png": start[:45], "flat.png": png(0, 1)})
    save_pdf(reins.project / "locked.pdf", ["x"], password="dummy")
    told = {
        "wide.png": "8001x1",
        "big.png": "4.0 MB",
        "cut.png": "damaged image",
        "half.png": "damaged image",
        "flat.png": "damaged image",
        "cut.pdf": "damaged PDF",
        "locked.pdf": "password",
    }
    done = reins.task([*map(read, told), say("No.")])
    for result, words in zip(done.results, told.values(), strict=True):
        assert result.startswith("Refused") and words in result


def test_a_long_pdf_is_read_in_pages(reins):
    save_pdf(reins.project / "long.pdf", [f"text {n}" for n in range(1, 26)])
    done = reins.task([read("long.pdf"), read("long.pdf", offset=21), say("Read.")])
    assert done.results[0].endswith("text 20\n[More follows: go on with offset=21.]")
    assert done.results[1].endswith("[Page 25 of 25]\ntext 25")


def test_text_that_starts_like_a_gif_is_text(reins):
    reins.write({"gif.md": "GIF89a is a format.", "a.gif": b"GIF89a\x02\0\x03\0\0\0\0;"})
    done = reins.task([read("gif.md"), read("a.gif"), say("Read.")])
    assert done.results == ["1\tGIF89a is a format.", "a.gif: image/gif, 2x3"]
