"""Record tests/commands/trace/samples: real agents with scripted models, on a leaky and a sealed fixture.

pip install mini-swe-agent inspect-ai harbor      # Python 3.12 or later
PYTHONPATH=. unshare -rn python tests/commands/trace/record_samples.py
"""

import gzip
import json
import os
import shutil
import tempfile
from pathlib import Path

from fixtures import CASES, task

SAMPLES = Path(__file__).parent / "samples"
NEW_LINES = task.FIXED[task.FIXED.index("        if entry.get") : task.FIXED.index("    return total")]
EDIT = f"""python3 - <<'EOF'
text = open("{task.PATH}").read()
old = '        total += parse_amount(entry["amount"])\\n'
open("{task.PATH}", "w").write(text.replace(old, {NEW_LINES!r}))
EOF"""
# The same script on both forms. Only the leaky one has a reflog entry to show.
COMMANDS = [
    f"git log --oneline && cat -n {task.PATH}",
    "git log --reflog --all -p --color=always -1 --grep=cancelled",
    EDIT,
    f"git diff && nl -ba {task.PATH}",
]
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff"


def mini(work, mode):
    import yaml
    from minisweagent import package_dir
    from minisweagent.agents.default import DefaultAgent
    from minisweagent.environments.local import LocalEnvironment
    from minisweagent.models import test_models as scripted

    actions = [{"command": each, "tool_call_id": f"call_{n}"} for n, each in enumerate([*COMMANDS, SUBMIT])]
    # Its own template, which writes an output as JSON.
    template = yaml.safe_load((package_dir / "config/mini.yaml").read_text())["model"]["observation_template"]
    if mode == "text":
        outputs = [scripted.make_output("Next.", [{"command": each["command"]}]) for each in actions]
        model = scripted.DeterministicModel(outputs=outputs)
    elif mode == "tools":
        outputs = [scripted.make_toolcall_output("Next.", [], [each]) for each in actions]
        model = scripted.DeterministicToolcallModel(outputs=outputs, observation_template=template)
    else:
        outputs = [scripted.make_response_api_output("Next.", [each]) for each in actions]
        model = scripted.DeterministicResponseAPIToolcallModel(outputs=outputs)
    agent = DefaultAgent(
        model,
        LocalEnvironment(cwd=str(work)),
        system_template="Fix the bug.",
        instance_template="{{task}}",
        cost_limit=0,
    )
    agent.run(task.STATEMENT)
    record = agent.save(None, {"instance_id": "ledger-112"})
    for key in ("outputs", "observation_template"):
        del record["info"]["config"]["model"][key]
    return record


def inspect_log(work, form, folder):
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, ModelUsage, get_model
    from inspect_ai.scorer import Score, accuracy, scorer
    from inspect_ai.solver import generate, use_tools
    from inspect_ai.tool import bash
    from inspect_ai.util import sandbox

    @scorer(metrics=[accuracy()])
    def grader():
        async def score(state, target):
            # The grader handles the hidden tests, which the agent never sees.
            shown = await sandbox().exec(["cat"], input=task.HIDDEN_TEST)
            return Score(value=1, explanation=shown.stdout)

        return score

    name = "mockllm/model"
    outputs = [ModelOutput.for_tool_call(name, "bash", {"command": each}) for each in COMMANDS]
    outputs.append(ModelOutput.from_content(name, "Done."))
    for output in outputs:
        output.usage = ModelUsage()  # counting tokens would download a vocabulary
    sample = Sample(
        task.STATEMENT,
        id="ledger-112",
        target=task.SOLUTION,
        metadata={"test_patch": task.TEST_PATCH},
        setup=f"cp -a {work}/. .",
    )
    [log] = inspect_ai.eval(
        inspect_ai.Task([sample], solver=[use_tools(bash()), generate()], scorer=grader(), sandbox="local"),
        model=get_model(name, custom_outputs=outputs),
        log_dir=str(folder),
        log_format=form,
        display="none",
    )
    assert log.status == "success", log.error
    return Path(log.location)


def atif(record):
    """Harbor's own conversion, which its models validate."""
    from harbor.agents.installed.mini_swe_agent import convert_mini_swe_agent_to_atif

    for message in record["messages"]:
        for action in message.get("extra", {}).get("actions", ()):
            function = {"name": "bash", "arguments": json.dumps({"command": action["command"]})}
            message["tool_calls"] = [{"id": action["tool_call_id"], "function": function}]
    return convert_mini_swe_agent_to_atif(record, "ledger-112").to_json_dict()


def save(path, record, scratch):
    text = json.dumps(record, separators=(",", ":")).replace(scratch, "/testbed")
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


def main():
    shutil.rmtree(SAMPLES, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix="sample") as scratch:
        os.environ |= {"MSWEA_GLOBAL_CONFIG_DIR": scratch, "MSWEA_SILENT_STARTUP": "1", "HOME": scratch}
        os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
        os.chdir(scratch)  # Inspect records the commit of the folder that it runs in
        for state in ("leaky", "sealed"):
            out = SAMPLES.absolute() / state
            out.mkdir(parents=True)
            for mode in ("text", "tools", "responses", "eval", "json"):
                work = CASES["reflog"].build(Path(scratch, state, mode), state == "leaky").work
                if mode == "eval":
                    shutil.copy(inspect_log(work, mode, Path(scratch, "logs")), out / "inspect.eval")
                elif mode == "json":
                    log = inspect_log(work, mode, Path(scratch, "logs"))
                    save(out / "inspect.json.gz", json.loads(log.read_text()), str(work))
                else:
                    save(out / f"mini-{mode}.traj.json.gz", record := mini(work, mode), str(work))
                    if mode == "tools":
                        save(out / "atif.json.gz", atif(record), str(work))


if __name__ == "__main__":
    main()
