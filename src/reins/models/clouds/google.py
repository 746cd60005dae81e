"""Claude on Google's Vertex AI."""

import re
from functools import cache
from typing import Any
from urllib.parse import quote

from reins.core.errors import ModelError, UsageError
from reins.models.clouds import Sign
from reins.models.clouds.needs import host_label, require_extra
from reins.models.variables import text_of

CREDENTIALS = "Google's application default credentials"
_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


def is_located(prefix: str) -> bool:
    return bool(text_of("CLOUD_ML_REGION"))


def address(name: str, given: str) -> str:
    if given:
        return given
    match region := _region(name):
        case "global":
            return "https://aiplatform.googleapis.com/v1"
        case "us" | "eu":
            return f"https://aiplatform.{region}.rep.googleapis.com/v1"
    return f"https://{region}-aiplatform.googleapis.com/v1"


def path(name: str, usual: str) -> str:
    project = text_of("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT")
    if not project:
        raise UsageError("Set ANTHROPIC_VERTEX_PROJECT_ID to the id of your Google Cloud project.")
    project, model = (
        quote(part, safe="@:", errors="replace") for part in (project, name.partition("/")[2])
    )
    place = f"/projects/{project}/locations/{_region(name)}"
    return f"{place}/publishers/anthropic/models/{model}:streamRawPredict"


def model_id(prefix: str, vendors_id: str) -> str:
    return re.sub(r"-(\d{8})$", r"@\1", vendors_id)


def _region(name: str) -> str:
    """A model may have a region of its own, in a variable that Claude Code spells in two ways."""
    variables = ["CLOUD_ML_REGION"]
    if found := re.search(r"claude-([a-z]+)-(\d+)(?:-(\d)\b)?", name):
        size, version = found[1].upper(), f"{found[2]}_{found[3] or 0}"
        forms = (f"{size}_{version}", f"{version}_{size}", f"{version.removesuffix('_0')}_{size}")
        variables[:0] = [f"VERTEX_REGION_CLAUDE_{form}" for form in forms]
    variable = next(filter(text_of, variables), "CLOUD_ML_REGION")
    return host_label(text_of(variable), variable, "global or us-east5")


def signer(prefix: str) -> Sign:
    require_extra("vertex", "google.auth.transport.requests", "Vertex")
    import google.auth
    from google.auth.exceptions import TransportError
    from google.auth.transport.requests import Request

    @cache
    def credentials() -> Any:
        return google.auth.default(scopes=[_SCOPE])[0]

    def sign(url: str, headers: dict[str, str], body: bytes) -> dict[str, str]:
        try:
            if not credentials().valid:
                credentials().refresh(Request())
        except Exception as error:  # a damaged key file can fail in any way
            raise ModelError(
                f"Google's credentials cannot be had: {str(error).rstrip('.')}. Run "
                "`gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS.",
                transient=isinstance(error, TransportError),
            ) from None
        return {"authorization": f"Bearer {credentials().token}"}

    return sign
