"""Reins as an agent of Harbor, which runs Terminal-Bench and SWE-bench in containers.

    harbor run --agent reins.frontends.harbor:Reins --model anthropic/NAME --dataset NAME

Harbor imports this on the host. It installs the command in each container and runs `reins -p`.
"""

import shlex
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path

from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext

from reins.core.events import Ended, latest
from reins.core.spend import spent
from reins.core.version import VERSION
from reins.evals.files import paths_in
from reins.frontends.exports.atif import atif
from reins.frontends.exports.record import load
from reins.models.providers import PROVIDERS
from reins.sessions.log import LOG_NAME, read_log

HOME = "/installed-agent"
# Its Python is its own, so that the task's `python` and packages stay as they were.
_INSTALL = f"""set -e
export PATH="$PATH:{HOME}/uv" UV_OFFLINE=0 UV_PYTHON_INSTALL_DIR={HOME}/python
command -v uv || curl -LsSf https://astral.sh/uv/install.sh | UV_UNMANAGED_INSTALL={HOME}/uv sh
UV_TOOL_DIR={HOME}/tools UV_TOOL_BIN_DIR=/usr/local/bin uv tool install --python '>=3.11' """


class Settings(InstalledAgentOptions):  # type: ignore[misc]
    """What `--agent-kwarg` takes."""

    source: str | None = None  # a wheel's path or a git+ URL; None: the Reins that is here
    flags: str = ""  # more flags for `reins -p`


class Reins(BaseInstalledAgent):  # type: ignore[misc]
    """The agent that Harbor loads. Harbor names the methods and calls them."""

    capabilities = AgentCapabilities(atif=True, reasoning_effort=True)
    options_model = Settings

    @staticmethod
    def name() -> str:
        return "reins"

    def get_version_command(self) -> str:
        return "reins --version"

    def parse_version(self, stdout: str) -> str:
        return stdout.strip().removeprefix("reins ")

    async def install(self, environment: BaseEnvironment) -> None:
        await self.ensure_system_dependencies(environment, ("bash", "curl", "git", "ripgrep"))
        source = self.options.source
        if source is None or "://" not in source:
            with tempfile.TemporaryDirectory() as folder:
                wheel = Path(source).expanduser() if source else _own_wheel(Path(folder))
                source = f"{HOME}/{wheel.name}"
                await environment.upload_file(wheel, source)
        await self.exec_as_root(environment, _INSTALL + shlex.quote(source))

    async def run(
        self, instruction: str, environment: BaseEnvironment, context: AgentContext
    ) -> None:
        logs = shlex.quote(str(self.environment_logs_dir))
        prompt = f"{HOME}/instruction.md"  # a file, since an argument's length is limited
        text = self.render_instruction(instruction)
        await self._upload_config_text(environment, content=text, remote_path=prompt, filename="in")
        # The container is the sandbox. Exit codes 3 and 4 are the verifier's to judge.
        flags = ["--permission-mode", "bypassPermissions", "--output-format", "json"]
        if self.model_name:
            flags += ["--model", self.model_name]
        if effort := self.options.reasoning_effort:
            flags += ["--effort", effort]
        command = (
            f"REINS_HOME={logs}/state reins -p - "
            f"{shlex.join([*flags, *shlex.split(self.options.flags)])} "
            f"< {prompt} > {logs}/result.json 2> {logs}/trace.txt; code=$?; "
            f"case $code in 0|3|4) ;; *) tail -n 5 {logs}/trace.txt; exit $code;; esac"
        )
        try:
            await self.exec_as_agent(environment, command, env=self._provider_variables())
        finally:  # also when Harbor's time is up: the logs are private, and snapshots large
            with suppress(Exception):
                await environment.exec(
                    f"rm -rf {logs}/state/projects/*/snapshots; chmod -R a+rX {logs}/state"
                )

    def populate_context_post_run(self, context: AgentContext) -> None:
        """Write the trajectory, and give Harbor the run's tokens, cost and verdict."""
        logs = self.logs_dir.glob(f"state/projects/*/sessions/*/{LOG_NAME}")
        if not (log := max(logs, key=lambda path: path.stat().st_mtime, default=None)):
            return
        events, _ = read_log(log)
        with ThreadPoolExecutor(1) as thread:  # `load` runs an event loop, and Harbor's is running
            record = thread.submit(load, log, events).result()
        (self.logs_dir / "trajectory.json").write_text(atif(record), "utf-8")
        spend = spent(events)
        context.n_input_tokens, context.n_cache_tokens = spend.usage.input, spend.usage.cache_read
        context.n_output_tokens, context.cost_usd = spend.usage.output, spend.cost
        if ended := latest(Ended, events):
            context.metadata = {"stop": ended.stop, "verdict": ended.conclusion.verdict}

    def _provider_variables(self) -> dict[str, str]:
        """The key and the address of this model's provider, and of no other."""
        provider = PROVIDERS.get((self.model_name or "").partition("/")[0])
        if provider is None:
            return {}
        names = (*provider.key_variables, provider.url_variable)
        return {name: value for name in names if (value := self._get_env(name))}


def _own_wheel(folder: Path) -> Path:
    """Pack the installed package as a wheel, so that the container runs this very code."""
    package, installed = Path(__file__).parents[1], distribution("reins-agent")
    name = f"reins_agent-{VERSION}"
    with zipfile.ZipFile(path := folder / f"{name}-py3-none-any.whl", "w") as wheel:
        for file in paths_in(package):
            wheel.writestr(str(file.relative_to(package.parent)), file.read_bytes())
        for part in ("METADATA", "WHEEL", "entry_points.txt"):
            wheel.writestr(f"{name}.dist-info/{part}", installed.read_text(part) or "")
        listed = [*wheel.namelist(), f"{name}.dist-info/RECORD"]
        wheel.writestr(listed[-1], "".join(f"{entry},,\n" for entry in listed))
    return path
