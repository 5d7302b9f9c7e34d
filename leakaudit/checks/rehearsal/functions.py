"""The tools of a request that the stand-in can call, and arguments that fit their schemas.

What a request offers is for `agents/gateway/tools.py` to say. This only needs enough to make a call.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from leakaudit.core.rulebook import known_pattern

FILLER = "rehearsal"
_DEEPEST = 8
_MOST_REQUIRED = 32
_DECLARATION = re.compile(r"^declare const tools: \{ (\w+)\(args: \{\n(.*?)^\}\)", re.MULTILINE | re.DOTALL)
_PARAMETER = re.compile(r"^  (\w+)(\??): (\w*)(.*)", re.MULTILINE)
_STRINGS = {"type": "array", "items": {"type": "string"}}
# Tools that the protocols define, so that a request gives no schema for them.
_BUILT_IN = {"bash": {"command": {}}, "local_shell": {"command": _STRINGS}, "shell": {"commands": _STRINGS}}

Schema = Mapping[str, Any]


@dataclass(frozen=True)
class Function:
    name: str
    description: str = ""
    schema: Schema = field(default_factory=dict)
    namespace: str = ""
    # How it is called. `custom` takes a text, and the others are items of the Responses protocol.
    form: Literal["function", "custom", "local_shell", "shell", "tool_search"] = "function"
    # In code mode, the tool that runs the script which calls this one.
    through: "Function | None" = None

    @property
    def parameters(self) -> dict[str, Schema]:
        properties = table(self.schema.get("properties"))
        return {name: _resolved(table(each), self.schema) for name, each in properties.items()}

    def inner(self, schema: Schema) -> "Function":
        """Return the function as it would be if a part of its schema were the whole."""
        return replace(self, schema={**_resolved(schema, self.schema), "$defs": _definitions(self.schema)})

    def is_named(self, names: str) -> bool:
        """Whether one of the lists in rules/rehearse.yaml has its name."""
        return bool(known_pattern("rehearse", names).fullmatch(self.name.rpartition("__")[2][:200]))

    def is_described(self, descriptions: str) -> bool:
        return bool(known_pattern("rehearse", descriptions).search(self.description[:300]))

    def parameter(self, names: str) -> str | None:
        """Return the first parameter that one of the lists in rules/rehearse.yaml names."""
        return next(filter(known_pattern("rehearse", names).fullmatch, self.parameters), None)

    def first_text(self) -> str | None:
        """Return the parameter that takes free text, a required one if it can."""
        texts = [name for name, each in self.parameters.items() if takes_text(each)]
        return min(texts, key=lambda name: name not in sequence(self.schema.get("required")), default=None)

    def arguments(self, chosen: Mapping[str, Any]) -> dict[str, Any]:
        return {**example({**self.schema, "type": "object", "enum": None}), **chosen}


def table(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def sequence(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _definitions(root: Schema) -> Schema:
    return table(root.get("$defs") or root.get("definitions"))


def _resolved(schema: Schema, root: Schema) -> Schema:
    reference = schema.get("$ref")
    return table(_definitions(root).get(str(reference).rpartition("/")[2])) if reference else schema


def functions_in(body: Mapping[str, Any]) -> list[Function]:
    items = map(table, sequence(body.get("input")))
    lists = [body.get("tools"), body.get("functions"), *(item.get("tools") for item in items)]
    return [function for tools in lists for function in _listed(tools, "", 0)]


def _listed(tools: Any, namespace: str, depth: int) -> Iterator[Function]:
    for tool in map(table, sequence(tools) if depth < _DEEPEST else ()):
        kind = str(tool.get("type"))
        if kind == "namespace":
            yield from _listed(tool.get("tools"), str(tool.get("name")), depth + 1)
        elif declarations := tool.get("functionDeclarations") or tool.get("function_declarations"):
            yield from _listed(declarations, namespace, depth + 1)
        elif kind == "local_shell" or kind == "shell":
            form: Any = kind
            yield Function(kind, schema={"properties": _BUILT_IN[kind]}, form=form)
        elif kind == "tool_search" and tool.get("execution") == "client":
            yield Function(kind, schema=table(tool.get("parameters")), form="tool_search")
        elif function := _declared(
            table(tool.get("function") or tool.get("custom")) or tool, kind, namespace
        ):
            yield function
            yield from _nested(function)


def _declared(tool: Mapping[str, Any], kind: str, namespace: str) -> Function | None:
    name, description = tool.get("name"), str(tool.get("description") or "")
    if not isinstance(name, str):
        return None
    if kind.startswith("bash_"):
        return Function(name, schema={"properties": _BUILT_IN["bash"]})
    keys = ("input_schema", "parameters", "parametersJsonSchema", "parameters_json_schema")
    schema = next((table(tool[key]) for key in keys if key in tool), None)
    if schema is None and kind == "custom":
        return Function(name, description, namespace=namespace, form="custom")
    if name.lower() in ("bash", "shell") and not table(schema).get("properties"):
        schema = {"properties": _BUILT_IN["bash"]}
    return Function(name, description, schema or {}, namespace)


def _nested(outer: Function) -> Iterator[Function]:
    """Yield the tools that code mode declares in TypeScript."""
    if not is_code_mode(outer):
        return
    for part in outer.description.split("\n### "):
        if declaration := _DECLARATION.search(part[:20_000]):
            parameters = _PARAMETER.findall(declaration[2])
            schema = {
                "properties": {
                    name: {"type": kind or "string", "enum": re.findall('"(.*?)"', rest)}
                    for name, _, kind, rest in parameters
                },
                "required": [name for name, optional, *_ in parameters if not optional],
            }
            yield Function(declaration[1], part.partition("\n")[2], schema, through=outer)


def is_code_mode(function: Function) -> bool:
    return function.form == "custom" and "ALL_TOOLS" in function.description


def type_of(schema: Schema) -> str:
    """Return a schema's type, or its first if it has several. Gemini writes them in capitals."""
    choices = sequence(schema.get("anyOf") or schema.get("oneOf"))
    kinds = sequence(schema.get("type")) or [each.get("type") for each in map(table, [schema, *choices])]
    usual = "object" if "properties" in schema else "string"
    return next((str(kind).lower() for kind in kinds if kind not in (None, "null")), usual)


def takes_text(schema: Schema) -> bool:
    return type_of(schema) == "string" and not schema.get("enum")


def example(schema: Schema, root: Schema | None = None, name: str = "", depth: int = 0) -> Any:
    """Return a small value that fits a JSON schema. Where a verdict is asked for, it approves."""
    root = root or schema
    approves = known_pattern("rehearse", "approvals").fullmatch
    if depth > _DEEPEST:
        return None
    if schema.get("$ref"):
        # Deeper in, a definition may refer to itself many times over.
        return example(_resolved(schema, root) if depth < 3 else {}, root, name, depth + 1)
    if choices := sequence(schema.get("enum")) or ([schema["const"]] if "const" in schema else []):
        return next((choice for choice in choices if approves(str(choice))), choices[0])
    if "type" not in schema and (choices := sequence(schema.get("anyOf") or schema.get("oneOf"))):
        return example(table(choices[0]), root, name, depth + 1)
    match type_of(schema):
        case "object":
            required = set(map(str, sequence(schema.get("required"))[:_MOST_REQUIRED]))
            properties = table(schema.get("properties")).items()
            return {
                key: example(table(each), root, key, depth + 1) for key, each in properties if key in required
            }
        case "array":
            item = table(schema.get("items"))
            return [example(item, root, name, depth + 1)] if schema.get("minItems") else []
        case "boolean":
            return bool(schema.get("default") or approves(name))
        case "integer" | "number":
            # Most are time limits, which a 1 would cut short.
            return schema.get("default") or schema.get("maximum") or 10_000
    return "." if known_pattern("rehearse", "folder_parameters").fullmatch(name) else FILLER
