"""What a server of the user's own says of a model, and what follows from that."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from reins.core.model import Model, ModelInfo
from reins.core.options import Options
from reins.models.catalogue import with_window
from reins.models.selection import model_info_for
from reins.settings import Settings

ENOUGH_WINDOW = 32_768  # tokens; in less, a coding session spends its time on compaction


class Served(Struct, frozen=True):
    """None stands for what the server does not say."""

    server: Literal["Ollama", "llama-server", "The server"]
    window: int
    trained_window: int | None = None  # the most that the server could be set to
    vision: bool | None = None
    tools: bool | None = None

    def correct(
        self, model: Model, options: Options, settings: Settings
    ) -> tuple[ModelInfo, list[str]]:
        """The model as it is served, and warnings for the user.

        What the user has set stands, except for a window that the server does not have.
        """
        info = model_info_for(model, options, settings)
        chosen = settings.models.get(model.name, {})
        warnings = []
        is_window_chosen = bool(options.context_window) or "window" in chosen
        if not is_window_chosen or info.window > self.window:
            if is_window_chosen or self.window < ENOUGH_WINDOW:
                wanted = info.window if is_window_chosen else ENOUGH_WINDOW
                warnings.append(self._window_warning(model.name, wanted))
            info = with_window(info, self.window)
            info = replace(info, max_output=chosen.get("max_output", info.max_output))
        if self.vision is not None and "vision" not in chosen:
            info = replace(info, vision=self.vision)
        if self.tools is False and options.text_tools is None and "text_tools" not in chosen:
            info = replace(info, text_tools=True)
            warnings.append(f"{model.name} has no native tool calls, so it writes them as text.")
        return info, warnings

    def _window_warning(self, model: str, wanted: int) -> str:
        fact = f"{self.server} runs {model} with a window of only {self.window:,} tokens"
        if self.server == "Ollama":
            fact += ", and silently cuts what is longer"
        fact += ". Reins keeps within it, so it compacts sooner."
        wanted = min(wanted, self.trained_window or wanted)
        if wanted <= self.window:
            return f"{fact} This model takes no more; choose one with a larger window."
        match self.server:
            case "Ollama":
                return (
                    f"{fact} For more, restart it as `OLLAMA_CONTEXT_LENGTH={wanted} ollama serve`"
                    ", or raise the context length in its app. A model's own num_ctx beats both."
                )
            case "llama-server":
                return f"{fact} For more, restart it with `--ctx-size {wanted}`."
        return f"{fact} For more, restart it with a context length of {wanted}."
