"""A model that runs inside this process, on llama.cpp. Importing this does not load llama.cpp.

Start with `model.py`, then `completion.py`, which writes one reply with `chat.py` (the template),
`sampling.py` and `runtime.py`, which call llama.cpp through `libllama.py`. `store.py` downloads a
model; `convert.py` converts it.
"""

from reins.models.embedded.model import EmbeddedModel
from reins.models.embedded.store import download_notice, is_ready, prepare

__all__ = ["EmbeddedModel", "download_notice", "is_ready", "prepare"]
