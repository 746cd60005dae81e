"""Finds what looks like a secret in a text: by its shape, or by the name that it is given.

It leans towards finding too much, except in code, where `password` is mostly a variable.
"""

import re
import string
from collections.abc import Iterator
from typing import NamedTuple

MIN_CHARS = 6  # a shorter value is in too many other words to be masked everywhere

# One pattern for each, since a search for a fixed start is many times faster than for a choice.
_SHAPES = (
    *(r"sk-[\w-]{20,}", r"gsk_\w{30,}", r"xai-\w{30,}", r"hf_[A-Za-z0-9]{30,}"),  # models
    *(r"gh[pousr]_\w{30,}", r"github_pat_\w{22,}", r"gl(?:pat|dt|rt|ptt|oas)-[\w-]{20,}"),
    *(r"A[KS]IA[A-Z0-9]{16}\b", r"AIza[\w-]{35}", r"ya29\.[\w-]{20,}", r"GOCSPX-[\w-]{20,}"),
    *(r"npm_[A-Za-z0-9]{36}", r"pypi-[\w-]{50,}", r"dckr_pat_[\w-]{20,}", r"hvs\.[\w-]{24,}"),
    *(r"xox[a-z]-[\w-]{10,}", r"hooks\.slack\.com/services/[\w/]{20,}", r"SG\.[\w-]{22}\.[\w-]+"),
    *(r"sk_(?:live|test)_\w{16,}", r"rk_(?:live|test)_\w{16,}", r"whsec_\w{24,}"),  # Stripe
    r"eyJ[\w-]{8,2000}+\.eyJ[\w-]{8,}\.[\w-]{8,}",  # a JSON Web Token
)
_IN_URL = re.compile(
    r"""(://[^\s:/@"']{0,200}:)(?!\d+[/?#,])([^\s@"']{0,200}(?:@[^\s@/"']{0,200}){0,5})@[\w\[]"""
)
_PRIVATE_KEY = re.compile(r'PRIVATE KEY(?: BLOCK)?-----((?:(?!-----)[^"\0])*+)')
_IN_CURL = re.compile(
    r"""(curl [^\n\0]{0,300}?(?<= )(?:-u ?|--user )["']?[\w.@-]{1,200}:)([^\s\0"']{1,200})"""
)
# What can stand between a secret and its name: colours, and the escapes of a quoted text.
COLOURS = re.compile(r"\x1b\[[\d;]*[mK]|\\(?:u001b|x1b)\[[\d;]*[mK]")
_LINE_ESCAPES = re.compile(r"\\(?<!\\\\)[nr]")

_STEMS = (b"key", b"token", b"secret", b"pass", b"pwd", b"credential", b"auth", b"bearer", b"basic")
_NAME_BYTES = (string.ascii_letters + string.digits + "_.-").encode()
_MAX_NAME = 80
_ASSIGNMENT = re.compile(
    rb"""(?P<name>[\w.-]{1,160}+)
    (?P<sign>
        (?<=[A-Z])=(?==\S)  # the value starts with another "="
        | (?:\\{0,7}["'`])? \]? [ \t]{0,40}
          (?::[ ]&?[sS]tr(?:ing)?[ ]= | := | => | =(?!=) | :(?!:)) [ \t]{0,40}
        | (?:["'],[ ]? | [ ]={2,3}[ ]) (?=["'])  # the next argument, or a comparison
        | "? \r?\n [\d\t +-]{1,60} value:[ ]  # on the line after `name:`, as in Kubernetes
        | [ ]is[ ] | [ >]
    )
    (?:
        [rb]? (?P<quote>\\{0,7}["'`]) (?P<quoted>[^\n\0]{1,4000}?) (?<!\\)(?P=quote)
        # Up to the next field of a URL or a connection string, or a closing tag.
        | (?P<bare>(?:(?![;&,][A-Za-z_ ]{2,40}=|</)[^\s\0]){1,100} [\w+/.~-]*+ =*+)
    )
    """,
    re.VERBOSE,
)
# As in a .env file, where nothing but white space ends a value.
_ENV_LINE = re.compile(
    rb"""(?:^|(?<=[\t\0+:])|(?<=export ))[-\dA-Z_]+=([^\s\0"'][^\s\0]{0,3999})""", re.MULTILINE
)
# The quotes and the punctuation of the text that a value stands in.
_AROUND = re.compile(r"""^["'`]|\\{0,7}["'`][,;)}\]].*|[\\.,;:)\]}"'`]{1,8}$""")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# These are for a name as words, such as "db password prod".
_PASSWORD = re.compile(
    r"(passw(or)?d|passphrase|secret|. pass$|. pwd|(api|access|auth|private) ?(key|token))\b"
)
_KEY = re.compile(r"(key|token|credentials?|auth|bearer|basic)\b")
_ABOUT_A_SECRET = re.compile(
    r" (file|path|dir|ur[il]|name|id|env|var|type|field|header|label|prefix|length|size|count|"
    r"prompt|error|message|pattern|regex|format|timeout|ttl|hasher|provider|backend|method)s?$"
)

_NO_VALUE = re.compile(
    r"\$[{(].*|\$(?:[A-Z_\d]+|[a-z_]+)|%(?:\(.*|s|\w+%)|\{[a-z_.\[\]]*\d?\}.*|\{\{.*|<.*>|\W+|\d|"
    r"(?i:x+|true|false|none|null|nil|undefined|str|string|bytes|required|optional|inherit|"
    r"your[\w-]+|\w+[_-]here|\[masked.*)"
)
_COMMON_WORD = re.compile(r"(?i)password|passwd|secret|postgres|ollama|example|default|testing")
_NAME_OF_A_SECRET = re.compile(r"(?i)(?=.*_)[a-z_]*(?:password|secret|token|key)[a-z_]*")
_NAME_IN_CODE = re.compile(r"[./~_-]*+(?:[A-Za-z]++\d{0,3}+(?:[_./:=-]++|$))++")  # a.oauth2_key
_EXPRESSION = re.compile(r"""[(\[{].*|[!&*]*(?:[A-Za-z_][\w.:?!]*[(\[<"'].*|[A-Za-z_.]*)""")


class Secret(NamedTuple):
    value: str  # a private key's has several lines
    lead: str = ""  # of a short or common one: what it must follow to be masked


def secrets_in(text: str) -> set[Secret]:
    """Find the secrets in a text. A NUL parts two texts that are not related."""
    text = _LINE_ESCAPES.sub("\n", COLOURS.sub("", text))
    found = set(map(Secret, _by_shape(text)))
    for lead, value in (*_IN_URL.findall(text), *_IN_CURL.findall(text), *_by_name(text)):
        if value and not _NO_VALUE.fullmatch(value):
            is_common = len(value) < MIN_CHARS or _COMMON_WORD.fullmatch(value)
            found.add(Secret(value, lead if is_common else ""))
    return found


def _by_shape(text: str) -> Iterator[str]:
    for shape in _SHAPES:
        for found in re.finditer(shape, text, re.ASCII):
            if not text[found.start() - 1 : found.start()].isalnum():  # "task-…" begins no key
                yield found[0]
    for block in _PRIVATE_KEY.findall(text):
        # Line by line, since Read numbers the lines and a diff marks them.
        if lines := re.findall(r"[A-Za-z0-9/][A-Za-z0-9+/]{15,}=*", block):
            yield "\n".join(lines)


def _by_name(text: str) -> Iterator[tuple[str, str]]:
    """Each value that is given to the name of a secret, with what leads up to it."""
    data = text.encode(errors="replace")
    lowered = data.lower()  # of bytes, so that every position stays the same
    for stem in _STEMS:
        for hit in re.finditer(stem, lowered):
            if not (found := _ASSIGNMENT.match(data, hit.start())):
                continue
            before = data[max(0, hit.start() - _MAX_NAME) : hit.start()]
            start = hit.start() - len(before) + len(before.rstrip(_NAME_BYTES))
            name = data[start : found.end("name")].decode()
            _, sign, _, quoted, bare = (part.decode(errors="ignore") for part in found.groups(b""))
            if line := _ENV_LINE.match(data, start):
                value = line[1].decode(errors="ignore").rstrip("\\\"'`,.")
            else:
                value = quoted or _AROUND.sub("", bare)
            if value and _is_secret(name, sign, value, is_quoted=bool(quoted)):
                yield found[0].decode(errors="ignore").rpartition(value)[0], value


def _is_secret(name: str, sign: str, value: str, is_quoted: bool) -> bool:
    words = " ".join(_WORD.findall(name)).lower()
    is_password = _PASSWORD.search(words)
    if not (is_password or _KEY.search(words)) or _ABOUT_A_SECRET.search(words):
        return False
    if "," in sign or "==" in sign:  # what follows is as often another name
        return _looks_generated(value, MIN_CHARS if is_password else 12) and not value.isupper()
    if "\n" in sign:
        sign = ": "
    # One of the environment, in a script or in YAML, so that its value is no code.
    is_variable = name.isupper() and (sign == "=" or (sign == ": " and _is_mixed(value)))
    is_prose = sign in (" ", " is ") and not name.startswith("--")
    if (is_variable or is_password) and not is_prose and _is_scrambled(value):
        return True
    if not (is_quoted or is_variable) and _EXPRESSION.fullmatch(value):
        is_setting = sign == ": " and (name.isupper() or (value.islower() and len(value) >= 8))
        is_flag = name.startswith("--") and len(value) >= MIN_CHARS and not value.isupper()
        return bool(is_password) and value.isalpha() and (is_setting or is_flag)
    if is_variable:
        return bool(is_password) or _looks_generated(value, 8)
    if not is_password:
        return _looks_generated(value, 12) and bool(re.fullmatch(r"[\w+/.~:=-]+", value))
    if "://" in value or _NAME_OF_A_SECRET.fullmatch(value):
        return False
    if is_prose:
        return _looks_generated(value, MIN_CHARS) or (sign == " is " and _is_mixed(value))
    if is_quoted:
        return " " not in value or name.isupper()
    return len(value) >= MIN_CHARS and not (_NAME_IN_CODE.fullmatch(value) and not value.isalnum())


def _is_mixed(value: str) -> bool:
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value)) and " " not in value


def _is_scrambled(value: str) -> bool:
    """Whether it goes between capitals, small letters, digits and signs more often than code."""
    runs = re.findall(r"[A-Z]+|[a-z]+|\d+|[\W_]+", value)
    has_both_cases = value not in (value.lower(), value.upper())
    return has_both_cases and " " not in value and 10 <= len(value) <= 2 * len(runs)


def _looks_generated(value: str, least: int) -> bool:
    """Whether a value looks random, and not like a word, a path or a name in code."""
    if len(value) < least or " " in value or "://" in value:
        return False
    if value.isalnum() and _is_scrambled(value):
        return True
    is_long = len(value) >= 20 and value.isalnum()
    return _is_mixed(value) and (is_long or not _NAME_IN_CODE.fullmatch(value))
