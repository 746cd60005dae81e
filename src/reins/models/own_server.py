"""Asking a server of the user's own how it runs a model.

There the window is a setting of the server, so no list can have it. Ollama's is small by default,
and it cuts a longer request without a word.
"""

from collections.abc import Callable
from typing import TypeVar
from urllib.parse import quote, urlsplit
from weakref import WeakKeyDictionary

import msgspec
import urllib3
from msgspec import Struct
from msgspec.structs import replace

from reins.core.errors import UsageError
from reins.models.catalogue import known_models
from reins.models.endpoints import Endpoint, endpoint_for
from reins.models.named import NamedModel
from reins.models.network import connections_for
from reins.models.providers import PROVIDERS
from reins.models.served import Served
from reins.models.threads import in_daemon_thread

T = TypeVar("T")

_ANSWER_TIMEOUT = 5.0
_LOAD_TIMEOUT = 300.0  # Ollama's own limit for loading a model
_MAX_ANSWER_BYTES = 8 * 2**20


# The parts of the servers' answers that are read.


class _Sizes(Struct):
    n_ctx: int = 0
    n_ctx_train: int | None = None


class _Listed(Struct):
    id: str = ""
    owned_by: str | None = None
    max_model_len: int | None = None  # vLLM's and SGLang's
    meta: _Sizes | None = None  # llama-server's


class _ModelList(Struct):
    data: list[_Listed]


class _Properties(Struct):
    default_generation_settings: _Sizes
    modalities: dict[str, bool] = {}
    chat_template_caps: dict[str, object] = {}


class _Weights(Struct):
    family: str = ""
    parameter_size: str = ""
    quantization_level: str = ""


class _Loading(Struct):
    done: bool


class _Loaded(Struct):
    name: str = ""
    details: _Weights | None = None
    context_length: int = 0


class _LoadedList(Struct):
    models: list[_Loaded]


class _Shown(Struct):
    details: _Weights | None = None
    capabilities: list[str] | None = None
    model_info: dict[str, object] = {}


class OwnServer:
    """One model at one address. A server that is down, slow or odd just says nothing."""

    def __init__(self, name: str, endpoint: Endpoint) -> None:
        provider, _, self._model = name.partition("/")
        base = urlsplit(endpoint.base_url)
        self._root = base._replace(path=base.path.removesuffix("/v1"), query="").geturl()
        self._headers = {"content-type": "application/json"}
        if endpoint.key:
            self._headers["authorization"] = f"Bearer {endpoint.key}"
        self._headers |= endpoint.headers
        self._connections = connections_for(self._root)
        self._shown: _Shown | None = None
        self._read: Callable[[], Served | None] = self._read_model_list
        if provider == "ollama":
            self._read = self._read_ollama
        self.has_answered = False

    async def ask(self) -> Served | None:
        served = await in_daemon_thread(self._read)
        if served is None or served.window <= 0:
            return None
        self.has_answered = True
        return served

    def _read_model_list(self) -> Served | None:
        listed = self._request("/v1/models", _ModelList)
        models = listed.data if listed else []
        owners = {model.owned_by for model in models}
        if "library" in owners:
            return self._read_ollama()
        if "llamacpp" in owners:
            return self._read_llama_server(models)
        for model in models:
            if model.id == self._model and model.max_model_len:
                return Served("The server", model.max_model_len)
        return None

    def _read_llama_server(self, models: list[_Listed]) -> Served | None:
        properties = self._request(f"/props?model={quote(self._model)}", _Properties)
        if properties is None:
            return None
        # With one model loaded, it answers to any name.
        sizes = next((m for m in models if m.id == self._model), models[0]).meta or _Sizes()
        tools = properties.chat_template_caps.get("supports_tools")
        return Served(
            "llama-server",
            properties.default_generation_settings.n_ctx,
            sizes.n_ctx_train,
            properties.modalities.get("vision"),
            tools if isinstance(tools, bool) else None,
        )

    def _read_ollama(self) -> Served | None:
        running = self._request("/api/ps", _LoadedList)
        if running is None:
            return None
        self._shown = self._shown or self._request("/api/show", _Shown, about_model=True)
        shown = self._shown or _Shown()
        loaded = self._named_among(running)
        # Only a loaded model is listed. A request with no prompt loads it, and does no more.
        if not loaded and self._request("/api/generate", _Loading, about_model=True) is not None:
            running = self._request("/api/ps", _LoadedList) or running
            # Models with the same weights share one process, listed by the name that started it.
            alike = [m for m in running.models if m.details == shown.details]
            loaded = self._named_among(running) or alike
        window = min((model.context_length for model in loaded), default=0)
        architecture = shown.model_info.get("general.architecture")
        trained = shown.model_info.get(f"{architecture}.context_length")
        served = Served("Ollama", window, trained if isinstance(trained, int) else None)
        if (can := shown.capabilities) is None:
            return served
        return replace(served, vision="vision" in can, tools="tools" in can)

    def _named_among(self, running: _LoadedList) -> list[_Loaded]:
        names = (self._model.lower(), f"{self._model.lower()}:latest")
        return [model for model in running.models if model.name.lower() in names]

    def _request(self, path: str, shape: type[T], about_model: bool = False) -> T | None:
        """A GET, or a POST that names the model. None unless the answer has this shape."""
        timeout = _LOAD_TIMEOUT if shape is _Loading else _ANSWER_TIMEOUT
        try:
            with self._connections.request(
                "POST" if about_model else "GET",
                self._root + path,
                json={"model": self._model} if about_model else None,
                headers=self._headers,
                timeout=urllib3.Timeout(connect=_ANSWER_TIMEOUT, read=timeout),
                retries=False,
                redirect=False,  # the key is for this host alone
                preload_content=False,
            ) as response:
                return msgspec.json.decode(response.read(_MAX_ANSWER_BYTES), type=shape)
        except (urllib3.exceptions.HTTPError, OSError, ValueError, msgspec.DecodeError):
            return None  # if something is wrong, the request for a reply will say what


_servers: WeakKeyDictionary[NamedModel, OwnServer | None] = WeakKeyDictionary()


def server_of(model: NamedModel) -> OwnServer | None:
    """The server behind a model, if that is Ollama or is reached by plain HTTP, as no vendor is."""
    provider = PROVIDERS.get(model.name.partition("/")[0])
    if provider is None or provider.cloud or model.name in known_models():
        return None
    if model.name.endswith("cloud"):  # Ollama only passes its requests on
        return None
    if model not in _servers:
        try:
            endpoint = endpoint_for(model.name, model.base_url, model.headers)
            is_own = model.name.startswith("ollama/") or endpoint.base_url.startswith("http://")
            _servers[model] = OwnServer(model.name, endpoint) if is_own else None
        except UsageError:
            return None  # the request for a reply will say so
    return _servers[model]
