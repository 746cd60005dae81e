"""A model that runs inside this process, on llama.cpp. Importing this loads none of the runtime."""

from reins.models.embedded.model import EmbeddedModel
from reins.models.embedded.store import download_notice, is_ready, prepare

__all__ = ["EmbeddedModel", "download_notice", "is_ready", "prepare"]
