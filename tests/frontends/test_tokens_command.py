import pytest
from support.hub import REPOSITORY, MockHub, tiny_model


@pytest.fixture
def tokens(reins):
    with MockHub(tiny_model()) as hub:
        yield lambda *args, **more: reins(
            "tokens", "--model", f"local/{REPOSITORY}", *args, env=hub.env, **more
        )
    assert set(hub.fetched) <= {"tokenizer.json"}


def test_pieces_ids_count_and_name(tokens):
    assert tokens("ab", "aba").stdout.splitlines() == [
        '      7  "ab"',
        '      8  " ab"',
        '      0  "a"',
        "3 tokens for 6 characters of text, by the tokenizer of maker/tiny",
    ]


def test_a_file_stays_text(reins, tokens):
    reins.write({"a.txt": "\ufeff<ab>\x1b\n"})
    lines = tokens("a.txt").stdout.splitlines()
    assert [line.split()[1] for line in lines[:-1]] == ['"<"', '"ab"', '">"', r'"\u001b"', r'"\n"']
    assert "6 characters in a.txt" in lines[-1]


def test_only_the_count_of_stdin(tokens):
    assert tokens("-", "--count", input="ab ab").stdout.startswith("2 tokens for 5 characters")


def test_a_model_with_no_tokenizer_gets_an_estimate_that_says_so(reins):
    done = reins("tokens", "word " * 100, "--model", "anthropic/claude-sonnet-5-6")
    assert done.stdout.startswith("about 125 tokens") and "an estimate" in done.stdout


@pytest.mark.parametrize(
    ("content", "message"),
    [("é".encode("utf-16"), "not UTF-8"), (b"a" * 10_000_001, "10 MB")],
    ids=["utf-16", "large"],
)
def test_a_file_that_is_refused(reins, tokens, content, message):
    reins.write({"a.txt": content})
    done = tokens("a.txt")
    assert done.code == 2 and message in done.stderr
