"""Where a local model's file is, and how it gets there.

A model is ready once one path exists, and that path is the last thing to be made. So a download
or a conversion that is cut short breaks nothing, and the next one takes over what is there.
"""

import fcntl
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from reins.core.errors import ReinsError, UsageError
from reins.workspace.places import cache_home

DEFAULT = "HuggingFaceTB/SmolLM3-3B"
_SMALL_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
_PREFERRED = ("q4_k_m", "q4_0", "q8_0")
_PART = re.compile(r"-\d{5}-of-\d{5}\.gguf$")
_ON_HUB = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::([\w.-]+))?")


class Source(NamedTuple):
    """Where a local model's file is, and where on Hugging Face it comes from."""

    path: Path  # the GGUF file, whether or not it is there yet
    repository: str = ""
    variant: str = ""  # a part of the name of one of the repository's GGUF files


def source_of(name: str) -> Source:
    """Parse a local model's name.

    It is `local`, `local/FILE.gguf`, `local/OWNER/REPOSITORY` or the last with `:VARIANT`.
    """
    rest = name.partition("/")[2] or DEFAULT
    if rest.lower().endswith(".gguf") and ":" not in rest:
        path = Path(rest).expanduser().resolve()
        if not path.is_file():
            raise UsageError(f"There is no file {path}. An absolute path is written local//PATH.")
        return Source(path)
    if not (found := _ON_HUB.fullmatch(rest)):
        raise UsageError(
            f"{name!r} names no model. Use local, local/FILE.gguf or local/OWNER/REPOSITORY."
        )
    return Source(cache_home() / "models" / f"{_as_file_name(rest)}.gguf", found[1], found[2] or "")


def _as_file_name(name: str) -> str:
    return re.sub("[/:]", "--", name)


def is_ready(name: str) -> bool:
    """Whether the runtime is installed and the model's file is here."""
    return bool(find_spec("xllamacpp")) and source_of(name).path.exists()


def download_notice(name: str) -> str:
    """What `prepare` would cost, for someone who has yet to agree to it."""
    source = source_of(name)
    if source.repository == DEFAULT:
        return (
            "The embedded model, SmolLM3-3B, is a 6.2 GB download from Hugging Face. It is "
            f"converted once to a 1.9 GB file in {source.path.parent}."
        )
    return f"{source.repository} is downloaded from Hugging Face once, and converted if need be."


def require_runtime() -> None:
    """Raise `UsageError` unless the `local` extra is installed and its library loads."""
    if not all(map(find_spec, ("xllamacpp", "huggingface_hub", "gguf"))):
        raise UsageError(
            "The embedded model needs the `local` extra: "
            "`uv tool install --force '.[local]'` in a clone of Reins."
        )
    try:
        import_module("xllamacpp")
    except ImportError as error:
        raise UsageError(
            f"llama.cpp cannot be loaded: {error}. On Linux it needs the OpenMP library: "
            "`sudo apt install libgomp1`, or `sudo dnf install libgomp`."
        ) from None


def prepare(name: str) -> Path:
    """The model's GGUF file. If need be it is fetched and converted, with progress on stderr."""
    source = source_of(name)
    if not source.path.exists():
        with explain_hub_errors(source), _download_lock(source):
            if not source.path.exists():
                print(download_notice(name), file=sys.stderr)
                _fetch(source)
    return source.path.resolve()


def choose_files(sizes: dict[str, int], variant: str) -> list[str]:
    """The weights to fetch: one GGUF build in all its parts, or else the safetensors."""
    builds = sorted(f for f in sizes if f.endswith(".gguf") and "mmproj" not in f)
    preferences = [*_PREFERRED, ""]
    if variant:
        preferences = [variant.lower()]
    for wanted in preferences:
        if matching := [file for file in builds if wanted in file.lower()]:
            stem = min((_PART.sub("", file) for file in matching), key=len)
            return [file for file in builds if _PART.sub("", file) == stem]
    if variant:
        raise UsageError(f"No GGUF file matches {variant!r}. There are: {builds or 'none'}.")
    if weights := sorted(f for f in sizes if re.fullmatch(r"model[^/]*\.safetensors", f)):
        return weights
    raise ReinsError("That repository holds neither GGUF files nor safetensors.")


def check_room(needs: list[tuple[Path, int]]) -> None:
    """Raise unless each folder has room for its bytes. Folders on one disk share its space."""
    for folder, _ in needs:
        folder.mkdir(parents=True, exist_ok=True)
    for folder, _ in needs:
        needed = sum(size for other, size in needs if other.stat().st_dev == folder.stat().st_dev)
        if (free := shutil.disk_usage(folder).free) < needed:
            raise ReinsError(
                f"The model needs {needed / 1e9:.1f} GB on the disk of {folder}, which has "
                f"{free / 1e9:.1f} GB free. Make room, or point XDG_CACHE_HOME at a larger disk."
            )


def _fetch(source: Source) -> None:
    import huggingface_hub as hub
    from tqdm import tqdm  # type: ignore[import-untyped]

    from reins.models.embedded.convert import check_supported, convert

    info = hub.model_info(source.repository, files_metadata=True)
    sizes = {file.rfilename: file.size or 0 for file in info.siblings or ()}

    def download(files: list[str]) -> list[Path]:
        return [Path(hub.hf_hub_download(source.repository, f, revision=info.sha)) for f in files]

    def missing(file: str) -> bool:
        cached = hub.try_to_load_from_cache(source.repository, file, revision=info.sha)
        return not isinstance(cached, str)

    weights = choose_files(sizes, source.variant)
    cache, partial = Path(hub.constants.HF_HUB_CACHE), source.path.with_suffix(".partial")
    # The hub's client neither resumes nor removes the gigabytes that a killed download leaves.
    incomplete = cache.glob(f"models--{_as_file_name(source.repository)}/blobs/*.incomplete")
    for leftover in [partial, *incomplete]:
        leftover.unlink(missing_ok=True)
    downloads = (cache, sum(sizes[f] for f in weights if missing(f)))
    if weights[0].endswith(".gguf"):
        check_room([downloads])
        partial.symlink_to(download(weights)[0])
    else:
        check_room([downloads, (source.path.parent, sum(sizes[f] for f in weights) // 3)])
        folder = download([_SMALL_FILES[0], *(f for f in _SMALL_FILES[1:] if f in sizes)])[0].parent
        check_supported(folder)
        download(weights)
        # `disable=None` draws the bar on a terminal only, as the downloads do.
        convert(folder, partial, lambda tensors: tqdm(tensors, "converting", disable=None))
        with partial.open("rb") as written:
            os.fsync(written.fileno())
    partial.replace(source.path)


@contextmanager
def _download_lock(source: Source) -> Iterator[None]:
    source.path.parent.mkdir(parents=True, exist_ok=True)
    with source.path.with_name(f"{_as_file_name(source.repository)}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("Another process is preparing this model; waiting for it.", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def explain_hub_errors(source: Source) -> Iterator[None]:
    """Turn any failure to get a model into a `ReinsError` that says what to do."""
    try:
        yield
    except ReinsError:
        raise
    except Exception as error:  # the hub's client lets its HTTP library's own errors through
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise ReinsError(
            f"Could not get {source.repository} from Hugging Face: {cause}. Check the name and "
            "the network, and run again: finished files are kept. A gated model needs HF_TOKEN."
        ) from error
