"""The names that programs can rely on. `python -m tests.released.names` adds the new ones to names.txt."""

import dataclasses
import inspect
import json
from pathlib import Path

import click

import leakaudit
from leakaudit import plugin, reports
from leakaudit.checks.catalog import load_registry
from leakaudit.cli.group import leakaudit as group
from leakaudit.core.options import Options

LIST = Path(__file__).with_name("names.txt")
# Of `Environment`, docs/extending.md makes only some members public.
INTERNAL = {"Environment"}


def of_command(command, path):
    yield path
    for option in (each for each in command.params if isinstance(each, click.Option)):
        yield from (f"{path} {flag}" for flag in option.opts)
        yield from (f"{path} {option.opts[-1]}={choice}" for choice in getattr(option.type, "choices", ()))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from of_command(command.get_command(context, name), f"{path} {name}")


def of_schema(schema, path):
    if isinstance(schema, dict):
        for key, inner in schema.items():
            if key in ("properties", "$defs"):
                for name, each in inner.items():
                    yield f"{path}.{name}"
                    yield from of_schema(each, f"{path}.{name}")
            else:
                yield from of_schema(inner, path)
    elif isinstance(schema, list):
        for each in schema:
            yield from of_schema(each, path)


def of_module(module):
    for name in module.__all__:
        value, path = getattr(module, name), f"python {module.__name__}.{name}"
        yield path
        if inspect.isfunction(value):
            yield from (f"{path}({each})" for each in inspect.signature(value).parameters)
        elif dataclasses.is_dataclass(value) and name not in INTERNAL:
            yield from (f"{path}.{each.name}" for each in dataclasses.fields(value) if each.repr)


def current():
    schema = json.loads(Path(reports.__file__).with_name("schema.json").read_text())
    return {
        *of_command(group, "leakaudit"),
        *(f"config {key}" for key in Options.__struct_fields__),
        *(f"rule {rule}" for rule in load_registry().rules),
        *of_schema(schema, "json report"),
        *of_module(leakaudit),
        *of_module(plugin),
    }


def released():
    return set(LIST.read_text().splitlines())


if __name__ == "__main__":
    LIST.write_text("".join(f"{name}\n" for name in sorted(released() | current())))
