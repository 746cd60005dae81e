"""AskUserQuestion: the model puts questions with choices to the user, if one is there."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from reins.core.actions import Action, Choice, Outcome, Query
from reins.core.errors import Refusal
from reins.core.messages import Json
from reins.core.registry import action_of
from reins.run import Permit, Run
from reins.tools.tool import Arguments, define

_Words = Annotated[str, Meta(pattern=r"\S")]


class _Option(Arguments, frozen=True):
    label: _Words
    description: str = ""
    preview: str = ""  # a sketch of the result, which Claude's models may add


class _Question(Arguments, frozen=True, rename="camel"):
    question: _Words
    options: Annotated[list[_Option], Meta(min_length=1, max_length=8)]  # one digit picks each
    header: str = ""
    multi_select: bool = False


class AskUserQuestion(Arguments, frozen=True):
    questions: Annotated[list[_Question], Meta(min_length=1, max_length=4)]


def _action(call: AskUserQuestion, run: Run) -> Action:
    return action_of("AskUserQuestion", overlaps=False)


async def _perform(call: AskUserQuestion, permit: Permit) -> Outcome:
    run = permit.run
    if run.options.ask_user is None or run.mode == "dontAsk":
        raise Refusal("The user does not want to be asked. Take the likeliest reading.")
    lines = []
    for asked in call.questions:
        answer = await run.options.ask_user(_query(asked))
        lines.append(f"{asked.question} → {answer or '(the user gave no answer)'}")
    return Outcome("\n".join(lines))


def _query(asked: _Question) -> Query:
    choices = tuple(
        Choice(option.label, f"{option.description}\n{option.preview}".strip("\n"))
        for option in asked.options
    )
    return Query(asked.question, choices, asked.header, asked.multi_select)


def _list_of(required: list[str], **properties: Json) -> Json:
    item = {"type": "object", "properties": properties, "required": required}
    return {"type": "array", "items": item}


# Written out, since the schema made from nested structs costs twice the tokens.
_TEXT = {"type": "string"}
_QUESTIONS = _list_of(
    ["question", "options"],
    question=_TEXT,
    header=_TEXT,
    options=_list_of(["label"], label=_TEXT, description=_TEXT),
    multiSelect={"type": "boolean"},
)
_SCHEMA = {"type": "object", "properties": {"questions": _QUESTIONS}, "required": ["questions"]}
_DESCRIPTION = "Ask 1-4 questions that only the user can settle. They can also answer freely."

_DEFINED = define("AskUserQuestion", _DESCRIPTION, AskUserQuestion, _action, _perform)
TOOL = replace(_DEFINED, spec=replace(_DEFINED.spec, schema=_SCHEMA))
