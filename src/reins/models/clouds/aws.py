"""Amazon Bedrock: `bedrock/` is its runtime API, and `mantle/` its Messages endpoint."""

import re
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import quote

from reins.core.errors import ModelError, UsageError
from reins.models.clouds import Sign
from reins.models.clouds.needs import host_label, require_extra
from reins.models.variables import text_of

CREDENTIALS = "your AWS credentials"
_REGION_VARIABLES = ("AWS_REGION", "AWS_DEFAULT_REGION")


def is_located(prefix: str) -> bool:
    return bool(text_of(*_REGION_VARIABLES))


def address(name: str, given: str) -> str:
    if given:
        return given
    if name.partition("/")[0] == "mantle":
        return f"https://bedrock-mantle.{_region()}.api.aws/anthropic"
    return f"https://bedrock-runtime.{_region()}.amazonaws.com"


def path(name: str, usual: str) -> str:
    prefix, _, model = name.partition("/")
    if prefix == "mantle":
        return usual
    require_extra("bedrock", "botocore", "Reading Bedrock's replies")
    return f"/model/{quote(model, safe=':', errors='replace')}/invoke-with-response-stream"


def model_id(prefix: str, vendors_id: str) -> str:
    """On the runtime API that is an inference profile: the one of the region's own geography."""
    if prefix == "mantle":
        return f"anthropic.{vendors_id}"
    geography = "global"
    with suppress(UsageError):  # it is reported when the model is opened
        if found := re.match(r"(us-gov|us|eu)-", _region()):
            geography = found[1]
    if re.search(r"-\d{8}$", vendors_id):
        vendors_id += "-v1:0"
    return f"{geography}.anthropic.{vendors_id}"


def _region() -> str:
    region = text_of(*_REGION_VARIABLES)
    if not region:
        with suppress(ImportError):
            region = _region_of_profile()
    return host_label(region, "AWS_REGION", "us-east-1")


def _region_of_profile() -> str:
    from botocore.exceptions import BotoCoreError
    from botocore.session import Session

    try:
        return str(Session().get_config_variable("region") or "")
    except BotoCoreError as error:
        raise UsageError(f"{error}. Check AWS_PROFILE and AWS's config file.") from None


def signer(prefix: str) -> Sign:
    """Sign with whatever AWS's own tools would use: keys, a profile, single sign-on or a role."""
    require_extra("bedrock", "botocore", "Without AWS_BEARER_TOKEN_BEDROCK, Bedrock")
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.exceptions import ConnectionError, HTTPClientError, NoCredentialsError
    from botocore.session import Session

    service = {"bedrock": "bedrock", "mantle": "bedrock-mantle"}[prefix]
    region = _region()

    @cache
    def credentials() -> Any:  # they renew themselves
        if found := Session().get_credentials():
            return found
        raise NoCredentialsError

    def sign(url: str, headers: dict[str, str], body: bytes) -> dict[str, str]:
        try:
            current = credentials().get_frozen_credentials()
        except Exception as error:  # a credential process or a profile can fail in any way
            raise ModelError(
                f"AWS's credentials cannot be had: {str(error).rstrip('.')}. "
                "Run `aws sso login` or `aws configure`, or set AWS_BEARER_TOKEN_BEDROCK.",
                transient=isinstance(error, ConnectionError | HTTPClientError),
            ) from None
        request = AWSRequest("POST", url, headers, body)
        SigV4Auth(current, service, region).add_auth(request)
        return {name: value for name, value in request.headers.items() if name not in headers}

    return sign
