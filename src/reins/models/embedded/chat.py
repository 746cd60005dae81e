"""A conversation as the text that one model was trained on, by the template in its own file."""

import json
import re
import time
from collections.abc import Sequence
from functools import cache
from typing import NoReturn

from jinja2 import Template, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from reins.core.errors import ModelError
from reins.core.messages import Prompt, Reply

# Put inside a control token that a file or a user wrote. The text is tokenized in the pieces
# between these, so it stays text and cannot open a turn of its own.
BREAK = "\ufdd0"
_CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant{{ '\n' }}"  # Jinja drops a bare last newline
)


def render(prompt: Prompt, template: str, bos: str, eos: str, controls: Sequence[str]) -> str:
    """Fill the model's chat template with a prompt whose calls and results are already text."""
    control = re.compile("|".join(re.escape(c) for c in controls if len(c) > 1) or "(?!)")

    def escape_controls(text: str) -> str:
        return control.sub(lambda found: found[0][0] + BREAK + found[0][1:], text)

    turns: list[dict[str, str]] = []
    for message in prompt.messages:
        role = "assistant" if isinstance(message, Reply) else "user"
        text = escape_controls(message.text)
        if not isinstance(message, Reply) and message.media:
            text += "\n[This model cannot see images or PDFs.]"
        if turns and turns[-1]["role"] == role:  # many templates insist that the roles alternate
            turns[-1]["content"] += f"\n\n{text}"
        else:
            turns.append({"role": role, "content": text})
    system = escape_controls(prompt.system)
    # SmolLM3's switch. Without it the template adds the date, which would spoil the prefix each
    # day, and leaves the system turn unclosed.
    switch = " /system_override" if "/system_override" in template else ""
    opening = []
    if system:
        opening.append({"role": "system", "content": system + switch})

    def fill(messages: list[dict[str, str]]) -> str:
        return _compiled(template or _CHATML).render(
            messages=messages,
            bos_token=bos,
            eos_token=eos,
            add_generation_prompt=True,
            enable_thinking=False,
        )

    try:
        return fill([*opening, *turns])
    except TemplateError:  # some have no system role
        turns[0]["content"] = f"{system}\n\n{turns[0]['content']}"
    try:
        return fill(turns)
    except TemplateError as error:
        raise ModelError(f"The model's chat template failed: {error}") from None


@cache
def _compiled(template: str) -> Template:
    def raise_exception(message: str) -> NoReturn:
        raise TemplateError(message)

    # A template comes with a downloaded file, so it gets a sandbox.
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.globals.update(raise_exception=raise_exception, strftime_now=time.strftime)
    environment.filters["tojson"] = lambda value, **_: json.dumps(value, ensure_ascii=False)
    # `generation` only marks the assistant's words for training.
    plain = re.sub(r"(\{%-? *)generation\b", r"\1if true", template)
    return environment.from_string(re.sub(r"(\{%-? *)endgeneration\b", r"\1endif", plain))
