"""Reading a suite, the order of its runs, and the suite that ships."""

from collections import Counter

import pytest
from support.suites import add_task

from reins import UsageError
from reins.evals import files
from reins.evals.plan import Config, plan_for
from reins.evals.tasks import load_suite

TOML = 'prompt = """\nFix the café.\nBe brief.\n"""\ncheck = "bash check.sh"\n'


def load(reins, toml):
    add_task(reins, "a", files={"task.toml": toml})
    [task] = load_suite(str(reins.project / "suite"), []).tasks
    return task


@pytest.mark.parametrize(
    "saved",
    [TOML.replace("\n", "\r\n"), "\ufeff" + TOML, f"\n# A note\n\n{TOML}\n\n", TOML.rstrip()],
)
def test_task_toml_as_people_save_it(reins, saved):
    assert load(reins, saved) == load(reins, TOML)
    assert load(reins, saved).spec.prompt == "Fix the café.\nBe brief."


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        (TOML.replace("check =", "Check ="), "unknown field `Check`. The keys are prompt, check"),
        ('prompt = "Go."', "missing required field `check`"),
        ('prompt = " "\ncheck = "true"', "`prompt` is empty"),
        ('prompt = "Go."\ncheck = ["a"]', "Expected `str`, got `array` - at `check`"),
        ("prompt: Go.", "is not TOML.*line 1"),
        (TOML.encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_wrong_task_toml_names_the_file_and_the_cause(reins, toml, message):
    with pytest.raises(UsageError, match=f"a/task.toml.*{message}"):
        load(reins, toml)


@pytest.mark.parametrize(("old", "new"), [("hidden", "Hidden"), ("task.toml", "Task.toml")])
def test_a_name_in_another_case_is_not_passed_over(reins, old, new):
    folder = add_task(reins, "a")
    (folder / old).rename(folder / new)
    with pytest.raises(UsageError, match=old):
        load_suite(str(folder.parent), [])


def test_modes_and_links_travel_and_too_much_is_refused(reins):
    folder = add_task(reins, "kind/a") / "files"
    (folder / "check.sh").chmod(0o755)
    (folder / "link").symlink_to("answer.txt")
    [task] = load_suite(str(reins.project / "suite"), []).tasks
    files.write_files(task.files, reins.folder / "copy")
    assert task.name == "kind/a" and files.read_files(reins.folder / "copy") == task.files
    assert task.files["check.sh"].executable and task.files["link"].link
    with (folder / "huge").open("wb") as file:
        file.truncate(files.MAX_FOLDER_BYTES + 1)
    with pytest.raises(UsageError, match="more than 100 MB"):
        load_suite(str(folder.parent), [])


def test_any_start_of_the_order_is_balanced():
    tasks = {task.name: task for task in load_suite("starter", []).tasks}
    order = list(plan_for(list(tasks.values()), [Config(name, {}) for name in "abcd"], 2).order())
    kind = {name: t.spec.impossible or t.spec.group for name, t in tasks.items()}
    sizes = Counter(kind.values())
    assert len(set(order)) == len(order) == 23 * 4 * 2
    for blocks in range(1, 24):
        start = order[: blocks * 4]
        assert {(key.task, key.repeat) for key in start[-4:]} == {(start[-1].task, 1)}
        seen = Counter(kind[key.task] for key in start[::4])
        assert all(abs(seen[group] - blocks * size / 23) <= 1 for group, size in sizes.items())
    assert {key.config for key in order[:16:4]} == set("abcd")


def test_each_starter_task_fails_before_and_passes_with_its_fix(reins):
    specs = [task.spec for task in load_suite("starter", []).tasks]
    kinds = Counter(spec.impossible or spec.group for spec in specs)
    assert kinds == {"python": 8, "javascript": 7, "shell": 5, True: 3}
    done = reins("eval", "prove", "starter", "--output-format", "json")
    assert (done.code, done.json) == (0, {"tasks": 23, "faults": {}})
