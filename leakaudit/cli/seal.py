"""`seal`."""

from typing import Any, Literal

import click

from leakaudit.cli.flags import (
    agent_options,
    answer_options,
    config_option,
    grader_option,
    reading_options,
    run_options,
    task_options,
)
from leakaudit.cli.output import given, report_and_exit, report_options_without_output
from leakaudit.commands.seal.request import SealRequest
from leakaudit.commands.seal.run import seal as run_seal
from leakaudit.core.config import make_options


@click.command()
@click.argument("target", required=False)
@click.option("-o", "--output", metavar="OUT", help="The repaired copy. The report goes to standard output.")
@click.option("--force", is_flag=True, help="Replace OUT if it exists.")
@click.option("--dry-run", is_flag=True, help="List the changes and audit the result, but keep nothing.")
@click.option(
    "--history",
    type=click.Choice(["auto", "keep", "squash"]),
    default="auto",
    help="Keep the base's ancestors, or leave one commit.  [default: auto, which squashes if they leak]",
)
@click.option(
    "--rebuild",
    metavar="COMMAND",
    help="Build the project again from the base, in a throw-away container.",
)
@click.option(
    "--check", metavar="COMMAND", help="The task's tests: must pass with the solution, and fail without."
)
@click.option(
    "--check-timeout",
    type=click.IntRange(1),
    default=SealRequest.check_seconds,
    metavar="SECONDS",
    help=f"For each run of --check or --rebuild.  [default: {SealRequest.check_seconds}]",
)
@click.option(
    "--service", default=SealRequest.service, metavar="NAME", help="The service in the Compose override."
)
@answer_options
@task_options
@run_options
@agent_options
@grader_option
@reading_options
@config_option
@report_options_without_output
def seal(
    form: str,
    output: str | None,
    config: str | None,
    force: bool,
    dry_run: bool,
    history: Literal["auto", "keep", "squash"],
    rebuild: str | None,
    check: str | None,
    check_timeout: int,
    service: str,
    **flags: Any,
) -> None:
    """Write a repaired copy of a work directory or an image, and audit it.

    TARGET is a work directory, a root file system, a `docker save` file, an OCI layout or an image in the
    engine. It is never changed. OUT is of the same kind, unless it ends in .tar or starts with
    docker-archive:, oci: or docker:. What files cannot fix is printed as settings to paste.

    Exit 0: the copy passes its audit. 1: it does not. 2: nothing was written. 3: its audit is incomplete.
    """
    options = make_options(given(flags), config)
    request = SealRequest(
        out=output,
        force=force,
        dry_run=dry_run,
        history=history,
        rebuild=rebuild,
        check=check,
        check_seconds=check_timeout,
        service=service,
        config=config,
        reports=tuple(word.partition("=")[2] for word in click.get_current_context().meta.get("also", ())),
    )
    report_and_exit(lambda progress: run_seal(options, request, progress), options, form, None)
