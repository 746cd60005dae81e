"""Reads the reports that Node writes under NODE_V8_COVERAGE, one for each process or thread."""

from bisect import bisect_left
from collections.abc import Collection
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec import Raw, Struct, field

from reins.checks.coverage.folder import DataFolder

Loads = dict[Path, set[bytes]]  # each script, with its functions as each process reported them


class _Range(Struct, rename="camel"):
    start_offset: int
    end_offset: int
    count: int


class _Function(Struct):
    ranges: list[_Range]


class _Script(Struct):
    url: str
    functions: Raw


class _Map(Struct, rename="camel"):
    sources: list[str | None] = []
    sources_content: list[str | None] | None = None
    mappings: str = ""


class _CachedMap(Struct, rename="camel"):
    line_lengths: list[int] = []
    data: _Map | None = None


class _Report(Struct):
    result: list[_Script]
    maps: dict[str, _CachedMap] = field(name="source-map-cache", default_factory=dict)


class Built(Struct):
    """A script that ran, and whose source map names a changed file."""

    path: Path
    line_lengths: list[int]
    mappings: str
    source: int  # the changed file's number in the map
    source_text: str | None
    loads: set[bytes] = set()

    @property
    def size(self) -> int:
        return sum(self.line_lengths) + len(self.line_lengths) - 1


class Recording(Struct):
    loads: Loads = {}
    built: dict[Path, list[Built]] = {}  # by the changed file
    is_complete: bool = False  # every process that began has reported


def read(folder: DataFolder, changed: Collection[Path]) -> Recording:
    recording, names = Recording(), folder.names()
    silent = {name.removeprefix("node-") for name in names if name.startswith("node-")}
    for name in names:
        if not name.startswith("coverage-"):
            continue
        try:
            report = msgspec.json.decode(folder.read(name), type=_Report)
        except msgspec.DecodeError:
            continue
        if name.endswith("-0.json"):  # the main thread's
            silent.discard(name.split("-")[1])
        for script in report.result:
            if script.url.startswith("file:"):
                path, load = folder.on_host(_path(script.url)), bytes(script.functions)
                recording.loads.setdefault(path, set()).add(load)
                if cached := report.maps.get(script.url):
                    _add_built(recording, changed, path, cached, load)
    recording.is_complete = not silent
    return recording


def _add_built(
    recording: Recording, changed: Collection[Path], path: Path, cached: _CachedMap, load: bytes
) -> None:
    data = cached.data or _Map()
    texts = dict(enumerate(data.sources_content or ()))
    for number, url in enumerate(data.sources):
        if (source := _path(url or "")) in changed:
            known = recording.built.setdefault(source, [])
            same = (b for b in known if (b.path, b.mappings) == (path, data.mappings))
            if (built := next(same, None)) is None:
                built = Built(path, cached.line_lengths, data.mappings, number, texts.get(number))
                known.append(built)
            built.loads.add(load)


def _path(url: str) -> Path:
    return Path(unquote(urlsplit(url).path))


def lines_run(
    load: bytes, places: list[tuple[int, int]], size: int, has_mark: bool = False
) -> set[int] | None:
    """The lines of those sorted pairs of offset and line that ran. None if the size is another.

    A byte order mark may have been dropped before V8 saw the text.
    """
    functions = msgspec.json.decode(load, type=list[_Function])
    ranges = [each for function in functions for each in function.ranges]
    ranges.sort(key=lambda each: (each.start_offset, -each.end_offset))  # outermost first
    shift = size - ranges[0].end_offset
    if ranges[0].start_offset or shift not in (0, has_mark):
        return None
    counts = [0] * len(places)
    for each in ranges:
        low = bisect_left(places, (each.start_offset + shift, 0))
        high = bisect_left(places, (each.end_offset + shift, 0))
        counts[low:high] = [each.count] * (high - low)
    return {line for (_, line), count in zip(places, counts, strict=True) if count}


def length(text: str) -> int:
    """As V8 counts: in UTF-16 units."""
    return len(text.encode("utf-16-le")) // 2
