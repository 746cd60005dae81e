"""What counts as a secret, and that it is then gone everywhere. The secrets here are made up."""

import html
import json
import shlex
from urllib.parse import quote

import pytest

from reins.core.actions import Decision
from reins.core.events import Omitted
from reins.core.messages import Call, Omission, Reply, Token
from reins.frontends.exports.masking import masked

RANDOM = "q7Zp2Lx9Rt4Vb8Nc1Kd6Hs3Wm5Yf0Gj7Ae2Uo9"
ODD = "k7#Fp!2x$Qw9"


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("one\n{}\ntwo", "sk-proj-" + RANDOM),
        ("\t{}", "ghp_" + RANDOM),
        ("\x1b[32m{}\x1b[0m", "hf_" + RANDOM),
        (r'"{{\"token\": \"{}\"}}"', RANDOM),
        ("id={};", "AKIA" + RANDOM[:16].upper()),
        ("?k={}&", "AIza" + RANDOM[:35]),
        ("{}", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
        ("aws_secret_access_key = {}", f"{RANDOM[:20]}/{RANDOM[20:]}+"),
        ('{{"apiKey": "{}"}}', "0f" * 16),
        ("-H 'Authorization: Bearer {}'", RANDOM),
        ("1\t-----BEGIN RSA PRIVATE KEY-----\n2\t{}\n3\t-----END RSA PRIVATE KEY-----", RANDOM),
        ("1\tDB_PASSWORD={}\r\n2\tPORT=1", ODD),
        ("export PGPASSWORD='{}'", "correct horse battery"),
        ("DB_PASS={}", "mysecretpassword"),
        ("secret = b'{}'", ODD),
        ("SMTP_PASSWORD_PROD={}", "$up3r(s)ecr;t<"),
        ("3\tDB_PASSWORD={}\n", "a1&bc=d9</x)"),
        ("  POSTGRES_PASSWORD: {}", "Pa(ss)w0rd!"),
        ("db_password = {}", "hk5T(^}:C%hn#0"),
        ("MYSQL_PWD={}", 'a"b\\c9é€x'),
        ("SECRET_KEY = '{}'", "django-insecure-=x(#4%z&@"),
        ("STRIPE_KEY_LIVE={}", "9fKq2LmZ0aX"),
        ("STRIPE_KEY_LIVE={}", "aBcDeFgHiJkLmNoP"),
        (r"printf 'A=1\nDB_PASSWORD={}\nB=2'", ODD),
        ("  password: {}\n", ODD),
        ("  password: {}\n", "swordfish"),
        ('connect(user="app", password="{}")', "hunter2"),
        ('os.environ["DB_PASSWORD"] = "{}"', ODD),
        ("Server=db;Password={};User Id=app", ODD),
        ("<password>{}</password>", ODD),
        ("mysql --password {} app", "hunter2"),
        ("The password is `{}`.", ODD),
        ("postgres://app:{}@db/app", "hunter2"),
        ("redis://:{}@db", "p@ssw#rd!1"),
        ("amqp://app:{}@db", "ab/cd+ef12"),
        ("curl -s -u admin:{} localhost", "hunter2"),
        ("define('DB_PASSWORD', '{}');", ODD),
        ('assert password == "{}"', ODD),
        ('const password: string = "{}";', "hunter2"),
        ("7\t  - name: DB_PASSWORD\n8\t    value: {}\n", "hunter2"),
        ("\x1b[01;31m\x1b[KDB_PASSWORD\x1b[m\x1b[K={}", ODD),
        (r"+\x1b[32m{}", "ghp_" + RANDOM),
    ],
)
def test_a_secret_is_found_and_is_masked_where_it_is_repeated(text, secret):
    repeats = [f"It is {secret}.", json.dumps(secret), quote(secret, safe="")]
    expected = [text.format("[masked]"), "It is [masked].", '"[masked]"', "[masked]"]
    assert masked([text.format(secret), *repeats]) == (expected, 1)


@pytest.mark.parametrize(
    "text",
    [
        "task-runner-configuration-for-everyone",
        "api_key = settings.oauth2_client_key",
        "token = tokenizer_v2_default.encode(text)",
        "password: ${DATABASE_PASSWORD_2}",
        "DB_PASSWORD=$OTHER_ONE",
        "DB_PASSWORD=\nPORT=5432",
        "DB_PASSWORD_FILE=/run/secrets/db",
        "def login(user: str, password: str, secret: SecretStr = None):",
        'password = os.environ["DB_PASSWORD"]',
        "self.password = candidate",
        "sorted(rows, key=(lambda_2x.value_1[0]))",
        'PASSWORD_KEY = "user_password"',
        '"password": "Enter it again"',
        "MAX_TOKENS=100000 SORT_KEY=created_at PWD=/srv/app2",
        "--- PASS: TestUtf8Names2x (0.00s)",
        "postgres://app:${PASSWORD}@db",
        "commit " + "0f" * 20,
        "http://localhost:8080/users/@me and ssh://git@example.invalid:22/repo",
        "the key src/reins/utf8_codec.py",
        'NAMES = ["DB_PASSWORD", "S3_BUCKET", "password", "address_line2"]',
        'if key == "ArrowDown" or token == "utf8":',
        "docker run -u app:staff image",
    ],
)
def test_ordinary_code_is_left_alone(text):
    assert masked(text) == (text, 0)


@pytest.mark.parametrize(
    "spell",
    [
        shlex.quote,
        repr,
        html.escape,
        lambda text: text.replace("$", r"\$"),
        lambda text: json.dumps(json.dumps(text)),
        lambda text: json.dumps(text, ensure_ascii=False),
        lambda text: text.replace("9", "\x1b[31m\x1b[K9\x1b[m"),
    ],
)
def test_a_secret_is_masked_however_it_is_quoted(spell):
    secret = "Zq7'é\"9$x<Lm2"
    (_, repeated), _ = masked([f"DB_PASSWORD={secret}", spell(secret)])
    assert repeated.strip("'\"\\") == "[masked]"


@pytest.mark.parametrize("rest", ["; make", "&&make"])
def test_the_next_command_is_no_part_of_a_secret(rest):
    assert masked([f"export DB_PASSWORD={ODD}{rest}", ODD])[0][1] == "[masked]"


@pytest.mark.parametrize("word", ["1234", "postgres"])
def test_a_short_or_common_password_is_masked_only_beside_its_name(word):
    assert masked(f"DB_PASSWORD='{word}' {word}") == (f"DB_PASSWORD='[masked]' {word}", 1)


def test_a_secret_is_not_left_in_tokens_arguments_or_a_shortened_line():
    tokens = tuple(Token(ODD[at : at + 4], -0.1) for at in range(0, len(ODD), 4))
    found, _ = masked(
        [Call("1", "login", {"password": ODD}), Reply(ODD, tokens=tokens), ODD[:9] + "…"]
    )
    assert found == [Call("1", "login", {"password": "[masked]"}), Reply("[masked]"), "[masked]…"]


def test_the_logs_own_words_and_ids_stay():
    own = [Decision("ask", "", cause="protected_path"), Omission("text", key="toolu_" + RANDOM)]
    own.append(Omitted("protected/model", ()))  # its provider says how a request is written
    assert masked([*own, "DB_PASSWORD=protected"])[0][:3] == own
