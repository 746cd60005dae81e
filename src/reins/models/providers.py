"""The table of providers: where each is, which format it speaks, and what holds its key."""

from typing import Literal

from msgspec import Struct


class Provider(Struct, frozen=True):
    """One row of `PROVIDERS`, whose key is the part of a model's name before the slash."""

    format: Literal["anthropic", "responses", "chat"]  # the name of a module beside this one
    url: str  # empty for a cloud, whose address depends on the account
    url_variable: str  # the environment variable that overrides `url`
    key_variables: tuple[str, ...]  # the first that is set holds the key
    default_model: str = ""  # used when no model is named and this provider's key is set
    needs_key: bool = True
    cloud: Literal["aws", "google", "azure"] | None = None  # the name of a module in `clouds/`
    switch: str = ""  # Claude Code's variable that says to use Claude on this cloud


_OPENAI = "https://api.openai.com/v1"
PROVIDERS = {
    "anthropic": Provider(
        "anthropic",
        "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        "claude-sonnet-5-6",
    ),
    "openai": Provider("responses", _OPENAI, "OPENAI_BASE_URL", ("OPENAI_API_KEY",), "gpt-6.2-sol"),
    "chat": Provider("chat", _OPENAI, "OPENAI_BASE_URL", ("REINS_API_KEY",), needs_key=False),
    "ollama": Provider(
        "chat", "http://localhost:11434/v1", "OLLAMA_BASE_URL", ("OLLAMA_API_KEY",), needs_key=False
    ),
    "openrouter": Provider(
        "chat",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_BASE_URL",
        ("OPENROUTER_API_KEY",),
        "anthropic/claude-sonnet-5.5",
    ),
    "gemini": Provider(
        "chat",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_BASE_URL",
        ("GEMINI_API_KEY",),
        "gemini-3.5-flash",
    ),
    "deepseek": Provider(
        "chat",
        "https://api.deepseek.com",
        "DEEPSEEK_BASE_URL",
        ("DEEPSEEK_API_KEY",),
        "deepseek-flash",
    ),
    "bedrock": Provider(
        "anthropic",
        "",
        "ANTHROPIC_BEDROCK_BASE_URL",
        ("AWS_BEARER_TOKEN_BEDROCK",),
        "claude-sonnet-5-6",
        cloud="aws",
        switch="CLAUDE_CODE_USE_BEDROCK",
    ),
    "mantle": Provider(
        "anthropic",
        "",
        "ANTHROPIC_BEDROCK_MANTLE_BASE_URL",
        ("AWS_BEARER_TOKEN_BEDROCK",),
        "claude-sonnet-5-6",
        cloud="aws",
        switch="CLAUDE_CODE_USE_MANTLE",
    ),
    "vertex": Provider(
        "anthropic",
        "",
        "ANTHROPIC_VERTEX_BASE_URL",
        (),
        "claude-sonnet-5-6",
        cloud="google",
        switch="CLAUDE_CODE_USE_VERTEX",
    ),
    "foundry": Provider(
        "anthropic",
        "",
        "ANTHROPIC_FOUNDRY_BASE_URL",
        ("ANTHROPIC_FOUNDRY_AUTH_TOKEN", "ANTHROPIC_FOUNDRY_API_KEY"),
        "claude-sonnet-5-6",
        cloud="azure",
        switch="CLAUDE_CODE_USE_FOUNDRY",
    ),
    "azure": Provider(
        "responses",
        "",
        "AZURE_OPENAI_BASE_URL",
        ("AZURE_OPENAI_AD_TOKEN", "AZURE_OPENAI_API_KEY"),
        "gpt-6.2-sol",
        cloud="azure",
    ),
}


def serves_claude(prefix: str) -> bool:
    """Whether this is Anthropic or a cloud that has its models, so its variables apply."""
    return prefix in PROVIDERS and PROVIDERS[prefix].format == "anthropic"
