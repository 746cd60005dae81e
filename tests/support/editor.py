"""An editor for `reins acp`: the official Agent Client Protocol package, as the client."""

import asyncio
from contextlib import asynccontextmanager

import acp
from acp import schema

from .command import BIN


class Editor:
    """`answers` are the kinds of option that it picks, in turn. "hold" never answers."""

    def __init__(self, project, answers):
        self.project, self.answers = project, list(answers)
        self.updates, self.questions, self.sent = [], [], []
        self.last_result = None  # as it was sent, with the keys that the package does not know

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.questions.append((tool_call, options))
        kind = self.answers.pop(0)
        if kind == "hold":
            await asyncio.Future()
        if kind == "error":
            raise acp.RequestError.internal_error()
        if kind == "cancelled":
            outcome = schema.DeniedOutcome(outcome="cancelled")
        else:
            [chosen] = [option.option_id for option in options if option.kind == kind]
            outcome = schema.AllowedOutcome(outcome="selected", option_id=chosen)
        return schema.RequestPermissionResponse(outcome=outcome)

    async def new(self, **more):
        self.session = await self.agent.new_session(cwd=str(self.project), **more)
        self.id = self.session.session_id
        return self.session

    async def say(self, *blocks):
        prompt = [
            schema.TextContentBlock(type="text", text=block) if isinstance(block, str) else block
            for block in blocks
        ]
        try:
            return await self.agent.prompt(session_id=self.id, prompt=prompt)
        finally:
            await self.caught_up()

    async def caught_up(self):
        """The package hands over notifications in tasks. Each that was sent must have validated."""
        await until(lambda: len(self.updates) == len(self.sent))

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message"):
        return "".join(getattr(u.content, "text", "") for u in self.of(f"{kind}_chunk"))

    def observe(self, event):
        self.last_result = event.message.get("result") or self.last_result
        if event.message.get("method") == "session/update":
            self.sent.append(event.message["params"]["update"])


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


@asynccontextmanager
async def editor(reins, model, *flags, answers=(), new=True, on_form=None):
    """`model` is a script, or a running mock provider."""
    is_script = isinstance(model, list)
    client = Editor(reins.project, answers)
    client.create_elicitation = on_form
    with (reins.folder / "stderr").open("w+") as stderr:
        process = await asyncio.create_subprocess_exec(
            BIN / "reins",
            "acp",
            *(reins.script(model) if is_script else model.flags),
            *flags,
            env=reins.env | ({} if is_script else model.env),
            cwd=reins.home,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=stderr,
            limit=2**24,
        )
        client.process = process
        client.agent = acp.connect_to_agent(
            client,
            process.stdin,
            process.stdout,
            observers=[client.observe],
            use_unstable_protocol=True,
        )
        try:
            client.hello = await client.agent.initialize(protocol_version=1)
            if new:
                await client.new()
            yield client
        finally:
            process.stdin.close()
            code = await process.wait()
            await client.agent.close()
        stderr.seek(0)
        assert (code, stderr.read()) == (0, "")
