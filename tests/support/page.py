"""Reading and driving a session's page in a browser's tab."""


def html_of(reins, *flags):
    done = reins("export", "--format", "html", *flags)
    assert done.code == 0, done.stderr
    return done.stdout


def step(tab):
    """The phase that is lit, who acts, and towards whom."""
    lit = ["#phases [aria-current]", ".node.acting", ".node.addressed"]
    return tuple("".join(tab.locator(each).all_text_contents()).strip() for each in lit)


def pick(tab, words):
    tab.fill("#query", words)
    tab.press("#query", "Enter")


def items(tab):
    return dict(
        tab.locator("#items .item").evaluate_all(
            "rows => rows.map(row => [row.querySelector('.label').textContent,"
            " [...row.querySelectorAll('.chip')].map(chip => chip.textContent).join(' ')])"
        )
    )
