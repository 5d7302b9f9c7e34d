"""`--help`, with a command's flags under headings."""

import functools
from collections.abc import Callable
from typing import Any

import click

from leakaudit.core.text import count

_OWN = "Options"


class _ListedOption(click.Option):
    def __init__(self, *arguments: Any, heading: str, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.heading = heading


def under(heading: str) -> Callable[..., Callable[[Any], Any]]:
    """Return a `click.option` for the flags that `--help` lists under this heading."""
    return functools.partial(click.option, cls=_ListedOption, heading=heading)


class SectionedCommand(click.Command):
    allow_extra_args = True  # so that `parse_args` can refuse them in its own words

    @classmethod
    def like(cls, command: click.Command) -> "SectionedCommand":
        return cls(
            command.name,
            context_settings=command.context_settings,
            callback=command.callback,
            params=command.params,
            help=command.help,
            epilog=command.epilog,
        )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Refuse extra words without repeating them: after `--solution $(cat FILE)` they are the answer."""
        extra = super().parse_args(ctx, args)
        if extra and not ctx.resilient_parsing:
            ctx.fail(f"Got {count(len(extra), 'unexpected extra argument')}: quote a value that has spaces")
        return extra

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {_OWN: []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "heading", _OWN), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)
