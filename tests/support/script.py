"""Replies for the scripted model and the mock provider. Both are simulated models."""


def call(name, **arguments):
    return {"name": name, "arguments": arguments}


def calls(*wanted, text=""):
    """One reply that makes several calls: `calls(bash("ls"), read("a.py"))`."""
    return {"text": text, "calls": [c for item in wanted for c in item.get("calls", [item])]}


def say(text):
    return {"text": text}


def bash(command, **more):
    return calls(call("Bash", command=command, **more))


def read(path, **more):
    return calls(call("Read", file_path=str(path), **more))


def edit(path, old, new, **more):
    return calls(call("Edit", file_path=str(path), old_string=old, new_string=new, **more))


def write(path, content):
    return calls(call("Write", file_path=str(path), content=content))


BUGGY = "total + total * tip_percent"
FIXED = BUGGY + " / 100"
BILL = {
    "split.py": f"def split_bill(total, people, tip_percent):\n    return ({BUGGY}) / people\n",
    "test_split.py": (
        "import unittest\n\nfrom split import split_bill\n\n\n"
        "class SplitTest(unittest.TestCase):\n"
        "    def test_tip(self):\n"
        "        self.assertEqual(split_bill(100, 4, 10), 27.5)\n"
    ),
}
RUN_TESTS = "python3 -m unittest"
FIX_BILL = [
    bash(RUN_TESTS),
    read("split.py"),
    calls(edit("split.py", BUGGY, FIXED), bash(RUN_TESTS)),
    say("Fixed: the tip was not divided by 100."),
]
