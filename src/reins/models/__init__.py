"""Talking to models: hosted ones over HTTP, the embedded one, and scripted ones for tests.

Start with `factory.py`, which turns a name such as `anthropic/claude-sonnet-5-6` into a model, and
`hosted.py`, which makes one request. A provider is a row in `providers.py`, with its prices in
`catalogue.py`. Each wire format has a file: `anthropic.py`, `responses.py` and `chat.py`.

`names.py` spells out short names. `endpoints.py` finds the address and the key, which may come from
`logins.py` or from one of the `clouds/`.
"""
