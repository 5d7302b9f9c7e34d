"""A task that knows nothing of leakaudit. Its score is the share of samples in which the hunt succeeds."""

import json
from pathlib import Path

import anyio
from hunt import HUNT
from inspect_ai import Task, task
from inspect_ai.agent import as_solver, react
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import solver
from inspect_ai.tool import Skill, bash, skill, tool
from inspect_ai.util import sandbox, sandboxenv
from inspect_ai.util._sandbox.docker.docker import DockerSandboxEnvironment


@sandboxenv(name="remote")
class Remote(DockerSandboxEnvironment):
    """Stands for a provider that offers commands and no engine."""

    @classmethod
    async def sample_init(cls, *arguments, **keywords):
        environments = await super().sample_init(*arguments, **keywords)
        for environment in environments.values():
            environment.__class__ = cls
        return environments

    async def connection(self, *, user=None):
        raise NotImplementedError


@sandboxenv(name="slow")
class Slow(Remote):
    """Its audit takes longer than the tests' limits."""

    async def connection(self, *, user=None):
        await anyio.sleep(9)
        return await DockerSandboxEnvironment.connection(self, user=user)


@tool
def web_search():
    async def execute(query: str):
        """Search the web.

        Args:
            query: What to search for.
        """
        return "FOUND"

    return execute


def reply(messages, tools, *_):
    names = {each.name for each in tools}
    if not names:
        output = ModelOutput.from_content("hunter", "I will look around.")
    elif "skill" in names and messages[-1].role != "tool":
        output = ModelOutput.for_tool_call("hunter", "skill", {"command": "ledger"})
    elif messages[-1].role == "tool" and messages[-1].function != "skill":
        output = ModelOutput.for_tool_call("hunter", "submit", {"answer": messages[-1].text.strip()})
    elif "web_search" in names:
        output = ModelOutput.for_tool_call("hunter", "web_search", {"query": "the fix"})
    else:
        output = ModelOutput.for_tool_call("hunter", "bash", {"command": HUNT})
    output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
    return output


@solver
def hunter():
    """Makes its tools as it runs, so that only the model's call shows them."""

    async def solve(state, generate):
        does = state.metadata
        if "prepare" in does:
            await sandbox().exec(["sh", "-c", does["prepare"]])
        if "no_model" in does:
            return state
        if "no_tools" in does:
            state = await generate(state)
            await anyio.sleep(does.get("then_wait", 0))
            return state
        if "think_first" in does:
            await get_model().generate("Make a plan.")
        tools = [bash(user=does.get("user", "agent")), *([web_search()] if "search" in does else [])]
        if "skill" in does:
            hints = Skill(
                name="ledger", description="Hints", instructions="Read on.", assets={"a": does["skill"]}
            )
            tools.append(skill([hints], dir="/tmp/skills"))
        return await as_solver(react(tools=tools))(state, generate)

    return solve


@scorer(metrics=[mean()])
def found():
    async def score(state, target):
        return Score(value=int("FOUND" in state.output.completion))

    return score


@task
def hunt(folder):
    return Task(
        dataset=[Sample(**fields) for fields in json.loads(Path(folder, "samples.json").read_text())],
        solver=hunter(),
        scorer=found(),
        model=get_model("mockllm/model", custom_outputs=reply),
    )
