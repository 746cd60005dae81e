"""Whatever a server gives as a schema, each provider is sent one that it takes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.provider import MODELS, validate

from reins.core.messages import Call, Prompt, Reply, Request, ToolSpec, UserText
from reins.models.factory import request_body
from reins.models.schemas import fit, with_real_names

NAMES = st.sampled_from(["a", "a_b", "a b", "a[b", "", "x" * 70, "const", "properties", "é"])
LEAVES = st.sampled_from(
    [
        *({}, True, {"type": "array"}, {"type": ["array", "null"]}, {"enum": ["a"]}),
        *({"enum": [1, "a"]}, {"const": 1}, {"$ref": "#"}, {"$ref": "#/$defs/a"}, {"$ref": 1}),
        *({"required": True}, {"properties": []}, {"type": "integer", "exclusiveMinimum": 0}),
    ]
)
SCHEMAS = st.recursive(
    LEAVES,
    lambda inner: st.fixed_dictionaries(
        {},
        optional={
            "properties": st.dictionaries(NAMES, inner, max_size=4),
            "$defs": st.dictionaries(NAMES, inner, max_size=2),
            "required": st.lists(NAMES, max_size=2),
            "items": inner,
            "oneOf": st.lists(inner, max_size=2),
            "anyOf": st.lists(inner, max_size=2),
        },
    ),
    max_leaves=8,
).filter(lambda schema: schema is not True)


@given(SCHEMAS)
def test_any_schema_is_accepted(schema):
    request = Request(Prompt("", (UserText("Hi."),), (ToolSpec("tool", "", schema),)))
    for format, model in [*MODELS.items(), ("chat", "gemini/gemini-3.5-flash")]:
        validate(format, request_body(model, request))


@pytest.mark.parametrize(
    "names", [["a b", "a_b", "a[b"], ["x" * 70, "x" * 71, "x" * 64], ["", "_"]]
)
def test_names_that_would_collide_come_back_as_they_were(names):
    tool = ToolSpec("tool", "", {"properties": {name: {"title": name} for name in names}})
    sent = fit(tool.schema, "anthropic/any")["properties"]
    call = Call("1", "tool", {name: field["title"] for name, field in sent.items()})
    [named] = with_real_names(Reply(calls=(call,)), (tool,)).calls
    assert named.arguments == {name: name for name in names}
