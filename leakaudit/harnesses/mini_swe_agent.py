"""`leakaudit mini-extra swebench`. mini-swe-agent has no hooks, so its batch run's functions are wrapped."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from minisweagent.environments.local import LocalEnvironment
from minisweagent.run.benchmarks import swebench

from leakaudit.core.errors import InputError, PreflightError
from leakaudit.harnesses.gate import ON_THE_HOST, Gate, Trial
from leakaudit.sandbox.remote.executor import Executor

_COMMAND_SECONDS = 120


def run_batch(gate: Gate, arguments: Sequence[str]) -> None:
    """Run `mini-extra swebench` with these arguments. It ends with `SystemExit`, as that command does."""
    trials: dict[str, Trial] = {}
    filter_instances, process_instance = swebench.filter_instances, swebench.process_instance
    get_environment, update_predictions = swebench.get_sb_environment, swebench.update_preds_file

    def filter_and_expect(*given: Any, **keywords: Any) -> Any:
        rows = filter_instances(*given, **keywords)
        gate.expect(rows)
        return rows

    def start_and_process(row: Mapping[str, Any], output: Path, *more: Any) -> None:
        name = row["instance_id"]
        trials[name] = gate.start(name, name, output / name)
        process_instance(row, output, *more)

    def get_audited_environment(config: Mapping[str, Any], row: Mapping[str, Any]) -> Any:
        environment = get_environment(config, row)
        try:
            with gate.guard(trial := trials[row["instance_id"]]):
                _audit(gate, trial, environment, config, row)
        except PreflightError:
            _release(environment)
            raise
        return environment

    def predict_unless_stopped(file: Path, name: str, *more: Any) -> None:
        # SWE-bench counts an empty patch as a failure, and a missing one as not submitted.
        if not trials[name].is_stopped:
            update_predictions(file, name, *more)

    swebench.filter_instances, swebench.process_instance = filter_and_expect, start_and_process
    swebench.get_sb_environment, swebench.update_preds_file = get_audited_environment, predict_unless_stopped
    try:
        swebench.app(list(arguments), prog_name="leakaudit mini-extra swebench")
    finally:
        if trials:
            gate.print_summary()


def _audit(gate: Gate, trial: Trial, environment: Any, config: Mapping[str, Any], row: Any) -> None:
    if isinstance(environment, LocalEnvironment):
        raise InputError(ON_THE_HOST)
    settings = environment.config
    tools = ["bash", *config.get("model", {}).get("model_kwargs", {}).get("tools", ())]
    if getattr(environment, "container_id", None) and os.path.basename(settings.executable) == "docker":
        forwarded = {name: os.environ[name] for name in settings.forward_env if name in os.environ}
        at_exec = {"workdir": settings.cwd, "env": forwarded | settings.env}
        gate.audit(trial, environment.container_id, task=row, tools=tools, **at_exec)
        return

    def run(argv: list[str]) -> Any:
        return environment.execute({"command": shlex.join(argv)}, timeout=_COMMAND_SECONDS)["output"]

    gate.audit(trial, Executor(run, name=trial.name, timeout=_COMMAND_SECONDS), task=row, tools=tools)


def _release(environment: Any) -> None:
    """End the sandbox. The kinds of environment have no common name for that."""
    if end := getattr(environment, "cleanup", None) or getattr(environment, "stop", None):
        end()
