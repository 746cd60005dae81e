"""`reins check`: run the session's check now, and print the verdict."""

import argparse
import asyncio
import json

from reins.core.events import Began, latest
from reins.core.evidence import Conclusion
from reins.core.result import evidence_json
from reins.core.text import printable
from reins.core.verdict import EXIT_NOT_VERIFIED
from reins.frontends.flags import add_session_flags, add_verdict_flags, resumed_agent

_MAX_OUTPUT_LINES = 20  # of a failing check's output


def configure(parser: argparse.ArgumentParser) -> None:
    add_session_flags(parser)
    add = parser.add_argument
    add("--check", metavar="CMD", help="run this in place of the session's check")
    add_verdict_flags(add)
    add("--output-format", choices=["text", "json"], default="text")


def main(args: argparse.Namespace) -> int:
    conclusion = asyncio.run(_verify(args))
    code = conclusion.exit_code
    if conclusion.verdict == "not_run":  # the user asked for a check, so having none is a failure
        code = EXIT_NOT_VERIFIED
    if args.output_format == "json":
        print(json.dumps(_as_json(conclusion) | {"exit_code": code}))
    else:
        print(describe(conclusion))
    return code


async def _verify(args: argparse.Namespace) -> Conclusion:
    async with resumed_agent(args) as agent:
        began = latest(Began, agent.events)
        if args.check or not (began and began.check):
            return await agent.verify()
    async with resumed_agent(args, check=began.check) as agent:  # it outranks the settings' check
        return await agent.verify()


def describe(conclusion: Conclusion) -> str:
    """The verdict and its evidence as text, after the end of a failing check's output."""
    check = conclusion.check
    if check is None and not conclusion.gates:
        return "No check is declared and no tests were found. Name one with --check CMD."
    output = []
    if check and check.status != "passed":
        output = printable(check.output).splitlines()[-_MAX_OUTPUT_LINES:]
    return "\n".join([*output, *conclusion.evidence, f"({conclusion.verdict})"])


def _as_json(conclusion: Conclusion) -> dict[str, object]:
    return {
        "verdict": conclusion.verdict,
        **evidence_json(conclusion.check, conclusion.gates, conclusion.proof, conclusion.referee),
        "changed_files": conclusion.changed_files,
        "evidence": conclusion.evidence,
    }
