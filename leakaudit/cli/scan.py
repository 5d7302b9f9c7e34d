"""`scan` and `demo`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from leakaudit.audit import audit
from leakaudit.cli import flags
from leakaudit.cli.delivery import say
from leakaudit.cli.help import under
from leakaudit.cli.output import given, report_and_exit, report_options
from leakaudit.core.cleanup import scratch_folder
from leakaudit.core.config import make_options
from leakaudit.core.model import Report
from leakaudit.core.progress import Progress
from leakaudit.dispatch import audit_target
from leakaudit.sandbox.remote import remote_of

_observing = under("Proof by observation")
_compose = under("For a Compose file")


@click.command()
@click.argument("target", required=False)
@flags.config_option
@flags.answer_options
@flags.task_options
@flags.grader_option
@flags.submission_option
@flags.run_options
@flags.volumes_from_option
@flags.agent_options
@_observing("--probe", multiple=True, metavar="HOST:PORT|URL", help="Try this from the sandbox's network.")
@_observing("--pcap", multiple=True, metavar="FILE", help="A packet capture of a run.")
@_observing("--verify", is_flag=True, help="Run each finding's command in a throw-away container.")
@_observing(
    "--rehearse", is_flag=True, help="Run the agent against a stand-in model, and audit its requests."
)
@_compose("--service", metavar="NAME", help="The agent's service.")
@_compose("--override", multiple=True, metavar="FILE", help="A Compose file to merge over the target.")
@_compose("--build", is_flag=True, help="Build the service's image, and remove it afterwards.")
@flags.reading_options
@report_options
def scan(form: str, output: str | None, config: str | None, **typed: Any) -> None:
    """Audit one environment before a run.

    TARGET is a work directory, a root file system, a `docker save` file, an OCI layout, a Compose
    file, an image in the engine, container:NAME, registry:REFERENCE, or 'exec:COMMAND' for a command that
    runs its arguments in the sandbox. Without it, only the given settings and logs are checked.
    A task's folder, or a folder of tasks, is audited as `repo` does it. A prefix forces
    the kind:

    \b
      dir:  rootfs:  docker-archive:  oci:  compose:  docker:

    Give the answer, and the flags that the harness starts the sandbox with. All are optional: the report
    names the flag that each skipped check needs.

    \b
      leakaudit scan task.tar --solution gold.patch --user agent --network none

    Exit 0: no leak found. 1: a leak. 2: wrong usage. 3: incomplete.
    """
    options = make_options(given(typed), config)
    remote = remote_of(typed["target"])
    report_and_exit(lambda progress: audit_target(options, progress, remote), options, form, output)


@click.command()
@click.option("--keep", metavar="DIR", help="Build the example in this new folder and leave it there.")
@report_options
def demo(form: str, output: str | None, keep: str | None, **typed: Any) -> None:
    """Build a small leaky task and audit it.

    It exits with 1, as any scan that finds a leak does.
    """
    from leakaudit.cli.demo import build_demo

    with scratch_folder() as scratch:
        options = make_options(given(typed), build_demo(Path(keep or scratch)))

        def work(progress: Progress) -> Report:
            report = audit(options, progress)
            if keep:
                return report
            hint = "to try the findings' commands, keep the example: leakaudit demo --keep DIR"
            click.get_current_context().call_on_close(lambda: say(hint))
            # The temporary folder's name would say nothing, and differ each time.
            return replace(report, target=replace(report.target, name="the demo's work directory"))

        report_and_exit(work, options, form, output)
