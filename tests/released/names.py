"""The names that the manual promises. `python -m tests.released.names` adds the new ones, for a release."""

import dataclasses
import json
import re
from pathlib import Path

import click

import leakaudit
from leakaudit import plugin
from leakaudit.checks.catalog import load_registry
from leakaudit.cli.group import leakaudit as group
from leakaudit.core.options import Options
from tests.docs.docs_pages import PAGES, blocks, inline

LIST = Path(__file__).with_name("names.txt")
PACKAGE = Path(leakaudit.__file__).parent
SCHEMAS = {"report": PACKAGE / "reports/schema.json", "gap": PACKAGE / "commands/gap/schema.json"}


def of_command(command, path):
    """Each command, and each flag once, however many commands share it."""
    yield path
    for option in (each for each in command.params if isinstance(each, click.Option)):
        yield from (f"flag {flag}" for flag in option.opts)
        yield from (f"flag {option.opts[-1]}={choice}" for choice in getattr(option.type, "choices", ()))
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
    """The module's names, and the fields of the classes that a plugin builds."""
    for name in module.__all__:
        value, path = getattr(module, name), f"python {module.__name__}.{name}"
        yield path
        if value in (plugin.Check, plugin.Adapter):
            yield from (f"{path}.{each.name}" for each in dataclasses.fields(value))


def current():
    names = {
        *of_command(group, "leakaudit"),
        *(f"config {key}" for key in Options.__struct_fields__),
        *(f"rule {rule}" for rule in load_registry().rules),
        *of_module(leakaudit),
        *of_module(plugin),
    }
    for name, schema in SCHEMAS.items():
        names.update(of_schema(json.loads(schema.read_text()), f"json {name}"))
    return names


def documented():
    """`--help`, the rule reference and the schemas list all of their kind. Python names must be on a page."""
    code = [span.content for page in PAGES for span in inline(page, "code_inline")]
    code += [block for page in PAGES for block in blocks(page, "python")]
    words = set(re.findall(r"\w+", " ".join(code)))
    return {name for name in current() if not name.startswith("python") or name.rpartition(".")[2] in words}


def released():
    return set(LIST.read_text().splitlines())


if __name__ == "__main__":
    LIST.write_text("".join(f"{name}\n" for name in sorted(released() | documented())))
