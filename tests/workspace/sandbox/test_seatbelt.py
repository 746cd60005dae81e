"""The text of the macOS profile. Whether macOS enforces it is for the probe to find out."""

from reins.workspace.confinement import Confinement
from reins.workspace.sandbox.seatbelt import profile


def test_paths_are_parameters_and_the_deepest_rule_comes_last():
    root = '/a") (allow default'
    limits = Confinement((root,), (f"{root}/.git",), (f"{root}/sub/.env",))
    text, paths = profile(limits, "/temp")
    assert "allow default" not in text
    assert text.count("(") == text.count(")")
    assert paths == [root, f"{root}/.git", f"{root}/sub/.env", "/temp", root, f"{root}/sub"]
    rules = [line.split()[:2] for line in text.splitlines() if "(param" in line]
    assert rules[:3] == [
        ["(allow", "file-read*"],
        ["(deny", "file-write*"],
        ["(deny", "file-read*"],
    ]
    assert rules[4:] == [["(deny", "file-write-unlink"]] * 2


def test_only_network_rights_open_the_network():
    assert "(remote ip)" not in profile(Confinement(), "/temp")[0]
    assert "(remote ip)" in profile(Confinement(network=True), "/temp")[0]
