import asyncio
import fcntl
import functools
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Annotated, Literal

import pytest
from msgspec import Meta, Struct
from support.command import wait_until
from support.script import BILL, FIX_BILL, RUN_TESTS, bash, call, calls, say, write

import reins as package
from reins import Agent, Answer, Delta, Reply, Result, UsageError, events, tool


def agent(reins, replies, **options):
    return Agent(model=reins.script(replies)[1], **options)


def results(agent):
    return [event.outcome.text for event in agent.events if isinstance(event, events.Returned)]


class Point(Struct):
    x: int
    y: int


@tool
def move(to: Point, speed: Literal["slow", "fast"] = "slow") -> Point:
    """Move somewhere."""
    return Point(to.x, to.y + (speed == "fast"))


@tool
async def shout(word: Annotated[str, Meta(max_length=5)]) -> str:
    """Say it loudly."""
    if word == "boom":
        raise ValueError("too loud")
    return word.upper()


def test_the_public_names_exist_and_the_package_is_typed():
    assert all(getattr(package, name) for name in package.__all__)
    from importlib.resources import files

    assert files("reins").joinpath("py.typed").is_file()


def test_functions_are_described_validated_and_called(in_process, capfd):
    wanted = calls(
        call("move", to={"x": 1, "y": 2}, speed="fast"),
        call("move", to={"x": "1", "y": 2}),
        call("move", to={"x": 1, "y": 2}, speed="warp"),
        call("shout", word="hey"),
        call("shout", word="toolong"),
        call("shout", word="boom"),
    )
    with agent(in_process, [wanted, say("Done.")], tools=[move, shout]) as it:
        assert it.run("Go.").exit_code == 0
        moved, mistyped, no_choice, loud, long, raised = results(it)
        [brief] = [event for event in it.events if isinstance(event, events.Briefed)]
        kinds = {type(event) for event in it.events}
        folder = it.session_file.parent
        assert [path.name for path in folder.iterdir()] == ["log.jsonl"]  # no sandbox
        assert [path.name for path in folder.parents[1].iterdir()] == ["sessions"]  # no store
    assert (moved, loud, raised) == ('{"x":1,"y":3}', "HEY", "ValueError: too loud")
    assert "`$.to.x`" in mistyped and "'warp'" in no_choice and "length <= 5" in long
    assert brief.tools[1].description == "Say it loudly."
    assert brief.tools[1].schema["properties"] == {"word": {"type": "string", "maxLength": 5}}
    assert events.Snapped not in kinds and capfd.readouterr() == ("", "")
    assert move(Point(0, 0)) == Point(0, 0)


def test_a_function_that_cannot_be_a_tool_says_why():
    def undocumented(x: int): ...

    def untyped(x):
        """Does it."""

    for function, told in (
        (undocumented, "docstring"),
        (untyped, "annotation"),
        (lambda: 1, "def"),
    ):
        with pytest.raises(UsageError, match=told):
            tool(function)


def test_typed_output_is_validated_and_retried(in_process):
    replies = [say("It is at 1, 2."), say('{"x": 1}'), say('```json\n{"x": 1, "y": 2}\n```')]
    with agent(in_process, replies + [say("no")] * 4, tools=[], output=Point) as it:
        first, second = it.run("Where?"), it.run("And now?")
    assert (first.output, first.turns) == (Point(1, 2), 3)
    assert (second.output, second.stop, second.turns) == (None, "error", 4)


def test_the_approval_callback_decides(in_process):
    asked = []

    async def approve(question):
        asked.append(question.preview)
        return len(asked) == 1 or Answer(False, reason="not that one")

    replies = [write("a.txt", "one\n"), write("b.txt", "two\n"), say("Done.")]
    with agent(in_process, replies, permission_mode="manual", approve=approve) as it:
        result = it.run("Write.")
        assert "not that one" in results(it)[1]
    assert "+one" in asked[0] and [path.name for path in in_process.project.iterdir()] == ["a.txt"]
    assert [denied.arguments["file_path"] for denied in result.denials] == ["b.txt"]


class Echo:
    name = "simulated"

    async def reply(self, request, on_delta):
        text = " ".join(m.text for m in request.prompt.messages if "<reins>" not in m.text)
        on_delta(Delta("text", text))
        return Reply(f"[{text}]")


def test_turns_go_on_from_each_other_also_inside_a_running_loop(in_process):
    async def main():
        with Agent(model=Echo(), tools=[]) as it:
            return it.run("a").text, it.run("b").text

    assert asyncio.run(main()) == ("[a]", "[a [a] b]")


def test_a_stream_yields_deltas_and_events_and_last_the_result(in_process):
    async def main():
        async with Agent(model=Echo(), tools=[]) as it:
            return [item async for item in it.stream("a")]

    kinds = [type(item) for item in asyncio.run(main())]
    assert kinds[-5:] == [events.Requested, Delta, events.Replied, events.Ended, Result]


def test_a_cancelled_task_leaves_a_session_that_goes_on(in_process):
    async def main():
        started = asyncio.Event()

        async def wait() -> str:
            """Wait."""
            started.set()
            await asyncio.Event().wait()

        async with agent(in_process, [calls(call("wait")), say("Here.")], tools=[wait]) as it:
            task = asyncio.create_task(it.arun("Wait."))
            await started.wait()
            with pytest.raises(UsageError, match="busy"):
                await it.arun("Another.")
            task.cancel()
            await asyncio.wait([task])
            return task.cancelled(), (await it.arun("Go on.")).text, results(it)

    assert asyncio.run(main()) == (True, "Here.", ["interrupted; effects unknown"])


def test_the_time_limit_holds_while_a_function_blocks(in_process):
    released = []

    def block() -> str:
        """Block."""
        while not released:
            time.sleep(0.01)
        return ""

    with agent(in_process, [calls(call("block"))], tools=[block], max_time=0.3) as it:
        stop = it.run("Go.").stop
        released.append(True)
    assert stop == "max_time"


def test_functions_mix_with_built_in_tools_and_the_check_may_be_one(in_process):
    in_process.write(BILL)
    source = in_process.project / "split.py"
    options = {"tools": ["Bash", "Read", "Edit", shout], "allow": [f"Bash({RUN_TESTS})"]}
    replies = [say("Fixed."), *FIX_BILL]
    with agent(in_process, replies, check=lambda: "/ 100" in source.read_text(), **options) as it:
        result = it.run("Fix it.")
    assert (result.verdict, result.turns, result.changed_files) == ("verified", 5, ("split.py",))


def test_with_nobody_to_ask_there_is_always_a_turn_limit(in_process):
    def count(n: int) -> int:
        """Count."""
        return n

    replies = [calls(call("count", n=n)) for n in range(501)]
    with agent(in_process, replies, tools=[count]) as it:
        result = it.run("Count.")
    assert (result.stop, result.turns) == ("max_turns", 500)


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"tools": "Bash"}, "takes a list"),
        ({"tools": [move, move]}, "Two tools"),
        ({"tools": move}, "takes a list"),
        ({"max_turns": 0}, "at least 1"),
        ({"max_turns": "5"}, "takes a number"),
        ({"model": object()}, "an object with `name`"),
        ({"output": asyncio.Lock}, "output cannot be"),
        ({"cwd": "nowhere"}, "no folder"),
    ],
)
def test_wrong_keywords_are_named_at_once(in_process, options, told):
    with pytest.raises(UsageError, match=told):
        Agent(**options)


def test_closing_ends_background_jobs(in_process):
    job = bash("while :; do echo x >> beat; sleep 0.01; done", run_in_background=True)
    replies = [job, bash("until [ -s beat ]; do sleep 0.01; done"), say("Started.")]
    with agent(in_process, replies, permission_mode="bypassPermissions", no_check=True) as it:
        it.run("Start it.")
    beat = in_process.project / "beat"
    beat.unlink()
    time.sleep(0.2)
    assert not beat.exists()


def test_decorated_functions_and_lists_as_defaults_work(in_process):
    async def tag(labels: list[str] = ["new"]) -> list[str]:  # noqa: B006
        """Tag it."""
        return labels

    logged = functools.wraps(tag)(lambda **keywords: tag(**keywords))
    with agent(in_process, [calls(call("tag")), say("Done.")], tools=[logged]) as it:
        it.run("Go.")
        assert results(it) == ['["new"]']


def test_an_approval_in_words_allows_nothing(in_process):
    with agent(
        in_process, [write("a", "")], permission_mode="manual", approve=lambda _: "no"
    ) as it:
        assert "must return a bool or an Answer" in it.run("Go.").text
    assert not (in_process.project / "a").exists()


def test_a_bug_in_a_callback_is_raised_once_the_task_has_ended(in_process):
    script = [write("a", ""), say("Done.")]
    with agent(in_process, script, permission_mode="manual", approve=lambda _: 1 / 0) as it:
        with pytest.raises(ZeroDivisionError):
            it.run("Go.")
        assert (events.latest(events.Ended, it.events).stop, results(it)) == (
            "error",
            ["Not run: the task stopped first (error)."],
        )
        assert it.run("Go on.").text == "Done."


def test_agents_with_no_with_block_run_in_threads_and_release_their_sessions(in_process):
    models = [in_process.script([bash(f"echo {n}"), say(str(n))])[1] for n in range(3)]

    def twice(model):
        return [Agent(model=model, session=model).run("Go.").text for _ in range(2)]

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(twice, models)) == [["0", "0"], ["1", "1"], ["2", "2"]]


def test_a_closed_agent_can_be_read_and_goes_on_in_the_same_session(in_process):
    with agent(in_process, [say("Hi.")], tools=[]) as it:
        first = it.run("Hello.")
    assert (it.session_id, it.events[-1].text) == (first.session_id, "Hi.")
    assert in_process.task([say("Hi.")], "--continue").code == 0  # reading took no lock
    with it:
        assert it.run("Again.").session_id == first.session_id


def test_an_async_agent_that_is_dropped_ends_its_jobs(in_process):
    job = [bash("exec 9> lock; flock 9; touch held; sleep 100", run_in_background=True)]
    script = [*job, bash("until [ -e held ]; do sleep 0.02; done"), say("Started.")]

    async def main():
        await agent(in_process, script).arun("Go.")
        with (in_process.project / "lock").open() as lock:
            await asyncio.to_thread(wait_until, lambda: is_free(lock), 30)

    def is_free(lock):
        with suppress(BlockingIOError):
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB) is None

    asyncio.run(main())


@pytest.mark.parametrize("how", ["interrupt", "cancel"])
@pytest.mark.parametrize("pauses", [0, 1, 2, 3, 5, 20])
def test_a_task_started_straight_after_an_interrupt_keeps_its_limits(in_process, how, pauses):
    replies = [bash("touch begun; sleep 60"), *(bash(f"echo {n}") for n in range(12)), say("Done.")]

    async def both():
        async with agent(in_process, replies, max_turns=2) as running:
            first = asyncio.create_task(running.arun("Wait."))
            while not (in_process.project / "begun").exists():
                await asyncio.sleep(0.01)
            assert running.interrupt() if how == "interrupt" else first.cancel()
            for _ in range(pauses):
                await asyncio.sleep(0)
            second = await running.arun("Count.")
            await asyncio.wait([first])
            return second, running.events

    second, logged = asyncio.run(both())
    assert (second.stop, second.turns) == ("max_turns", 2)
    marks = [type(event) for event in logged if type(event) in (events.Began, events.Ended)]
    assert marks == [events.Began, events.Ended] * 2
