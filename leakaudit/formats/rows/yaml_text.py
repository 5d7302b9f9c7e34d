"""YAML documents with their lines."""

from collections.abc import Iterator
from typing import Any

import yaml

from leakaudit.core import safe_yaml
from leakaudit.core.errors import Malformed
from leakaudit.formats.rows.parsed import Items, Table


def yaml_documents(first_line: int, text: str) -> Iterator[tuple[int, Any]]:
    """Scalars stay as typed: YAML would read the hash 0123456 as an octal number."""

    def line_of(node: yaml.Node) -> int:
        return first_line - 1 + safe_yaml.line_of(node)

    def build(node: yaml.Node) -> Any:
        if isinstance(node, yaml.SequenceNode):
            items = Items(map(build, node.value))
            items.lines = [line_of(item) for item in node.value]
            return items
        if isinstance(node, yaml.MappingNode):
            table = Table((key.value, build(value)) for key, value in node.value)
            table.lines = {key.value: line_of(key) for key, _ in node.value}
            return table
        return None if safe_yaml.is_null(node) else node.value

    try:
        for node in safe_yaml.documents(text):
            if not safe_yaml.is_null(node):
                yield line_of(node), build(node)
    except Malformed as error:
        raise Malformed(str(error), first_line - 1 + (error.line or 1)) from error
