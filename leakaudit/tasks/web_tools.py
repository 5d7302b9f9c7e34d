"""The web-tools check for a task, with the agents that its harness starts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from leakaudit.answer.parts import Answer
from leakaudit.audit import examine
from leakaudit.checks.catalog import Registry
from leakaudit.core.examination import CheckRun
from leakaudit.core.findings import as_default, caused_at
from leakaudit.core.model import Finding, Location, Target
from leakaudit.core.options import Options
from leakaudit.core.progress import Progress
from leakaudit.sandbox.source import Source
from leakaudit.tasks import agents
from leakaudit.tasks.formats.harbor_jobs import JobAgent
from leakaudit.tasks.formats.harness import Version
from leakaudit.tasks.task_setup import Setup


def harness_launches(setup: Setup, options: Options) -> bool:
    """Whether `--agent` names one whose command line the harness decides."""
    if not options.agent or options.agent_command or options.agent_config:
        return False
    return agents.command_of(setup, JobAgent(options.agent), None) is not None


@dataclass
class WebTools:
    registry: Registry
    _by_command: dict[tuple[str, str], Sequence[Finding]] = field(default_factory=dict)

    def settled(self, setup: Setup, run: CheckRun, options: Options, version: Version | None) -> CheckRun:
        """`run` was made without the agent if the harness launches it."""
        task = setup.task
        rules = self.registry.rules
        results = [*run.results, *agents.server_findings(setup, rules), *agents.tool_findings(setup, rules)]
        if harness_launches(setup, options):
            started = [JobAgent(options.agent or "")]
        elif options.agent or options.agent_command or options.agent_config:
            return replace(run, results=results, cleared=[Location(task.manifest, text="the given agent")])
        else:
            started = [agent for job in setup.jobs for agent in job.agents]
        commands = {agent: agents.command_of(setup, agent, version) for agent in started}
        cleared = []
        for agent, command in commands.items():
            place = agent.place or Location(task.manifest)
            found = self._tools_of(agent.name, command) if command else ()
            for finding in found:
                key = f"{agent.place.path if agent.place else ''} {finding.fingerprint}"
                results.append(
                    as_default(caused_at(finding, place.path or "", place.line), task.harness, key)
                )
            if command is not None and not found:
                cleared.append(replace(place, text=f"{agent.name} has no web tool"))
        is_known = commands and None not in commands.values()
        skipped = (
            None if is_known else "a task does not say which agent runs it: pass --agent or --agent-command"
        )
        return CheckRun(results, skipped, run.reads_files, cleared)

    def _tools_of(self, agent: str, command: str) -> Sequence[Finding]:
        if (agent, command) not in self._by_command:
            options = Options(agent=agent, agent_command=command, only=("web-tools",), network=("none",))
            no_scratch = Path("/nonexistent")  # there is no file to unpack
            examination = examine(
                Source(Target("none")), Answer(), None, options, self.registry, no_scratch, Progress()
            )
            results = examination.checks["web-tools"].results
            self._by_command[agent, command] = [each for each in results if isinstance(each, Finding)]
        return self._by_command[agent, command]
