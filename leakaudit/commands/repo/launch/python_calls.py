"""Python calls that start a container or an agent, run a command in one, or make a network or a tool."""

import ast
import re
from dataclasses import replace

from leakaudit.commands.repo.launch.arguments import MANY
from leakaudit.commands.repo.launch.commands import Whose, chore_in
from leakaudit.commands.repo.launch.knowledge import facts, fits, meaning
from leakaudit.commands.repo.launch.model import AgentStart, Harness, Mention, Said, Start
from leakaudit.commands.repo.launch.options import members, read_options, said
from leakaudit.commands.repo.roles import Role, telling
from leakaudit.formats.python.evaluate import Evaluator
from leakaudit.formats.python.frames import Frame
from leakaudit.formats.python.render import render, word_lists
from leakaudit.formats.python.scopes import Module, dotted
from leakaudit.formats.python.values import Constant, Items, Table, Unknown, Value, default, truth, updated

_SDK_FLAGS = {
    "allowed_tools": "--allowedTools",
    "disallowed_tools": "--disallowedTools",
    "tools": "--tools",
    "permission_mode": "--permission-mode",
}
_THREADS = ("to_thread", "run_in_executor", "partial", "run_sync", "submit")


def full_name(module: Module, node: ast.expr) -> str:
    """With the first part as it was imported."""
    first, dot, rest = dotted(node).partition(".")
    if first not in module.imports:
        return dotted(node)
    _, package, member = module.imports[first]
    return ".".join(filter(None, (package, member))) + dot + rest


def unwrapped(call: ast.Call) -> ast.Call:
    """`to_thread(f, x)` as `f(x)`."""
    if dotted(call.func).endswith(_THREADS):
        for index, argument in enumerate(call.args[:2]):
            if isinstance(argument, ast.Attribute):
                return ast.copy_location(ast.Call(argument, call.args[index + 1 :], call.keywords), call)
    return call


def start_kind(module: Module, call: ast.Call) -> str | None:
    name = full_name(module, call.func)
    kinds = facts("starts").items()
    return next(
        (kind for kind, patterns in kinds if any(re.fullmatch(p, name[-200:]) for p in patterns)), None
    )


def read_start(evaluator: Evaluator, call: ast.Call, frame: Frame, whose: Whose, kind: str) -> Start:
    table = _keywords(evaluator, call, frame)
    if call.args and kind == "engine":
        first = default(evaluator.value(call.args[0], frame))
        table = updated(first if isinstance(first, Table) else Table(first.place, {"image": first}), table)
    for keyword in (keyword for keyword in call.keywords if keyword.arg == "host_config"):
        if made := _assigned_call(keyword.value, frame):
            table = updated(
                replace(table, entries={**table.entries, "host_config": Table(table.place, {})}),
                _keywords(evaluator, made, frame),
            )
    if "config" in table.entries and isinstance(config := default(table.entries["config"]), Table):
        table = updated(table, config)
    labels = (render(value).text for key, value in table.entries.items() if meaning(key) in ("name", "image"))
    command = table.entries.get("command") or (
        evaluator.value(call.args[1], frame) if call.args[1:] else None
    )
    argv = [word.text for word in word_lists(command)[0]] if command else []
    run = [word for word in " ".join(argv).split()[:3] if word.endswith((".py", ".sh"))]
    scripts = (part for word in run for part in word.split("/")[::-1])
    role, name = whose(telling([*labels, *scripts]))
    how = ".".join(dotted(call.func).removesuffix(".aio").split(".")[-2:])
    if kind == "library" and (role.may_be_agent or not role.sure):
        role = Role("agent", f"{how} is an agent framework's sandbox")
    start = Start(how, frame.place(call), role, name, hosted=kind != "engine")
    if chore := chore_in(argv):
        start.role = Role("builder", f"it only runs {chore}")
    read_options(table, start)
    for keyword in call.keywords:
        key, here = meaning(keyword.arg or "") or "", frame.place(keyword.value)
        if key in ("network", "privileged", "user") and len(start.all(key)) == 1:
            given = start.all(key)[0]
            origin = given.place if given.known and given.place != here else None
            start.settings[key] = [replace(given, place=here, origin=origin)]
    return start


def _keywords(evaluator: Evaluator, call: ast.Call, frame: Frame) -> Table:
    wanted = (k.arg for k in call.keywords if k.arg and (meaning(k.arg) or k.arg in ("config", "command")))
    return evaluator.keywords(call, frame, frozenset(wanted))


def _assigned_call(node: ast.expr, frame: Frame) -> ast.Call | None:
    bindings = frame.scope.bindings.get(dotted(node), ()) if isinstance(node, ast.Name) else ()
    candidates = (node, *(binding.node for binding in bindings if binding.operation == "assign"))
    calls = (candidate for candidate in candidates if isinstance(candidate, ast.Call))
    return next((call for call in calls if dotted(call.func).endswith(("host_config", "HostConfig"))), None)


def read_call(evaluator: Evaluator, call: ast.Call, frame: Frame, whose: Whose, harness: Harness) -> None:
    """Any call but a container's start."""
    name, place = full_name(frame.scope.module, call.func), frame.place(call)
    last = name.rpartition(".")[2]

    def given(*keys: str) -> dict[str, Value]:
        return dict(evaluator.keywords(call, frame, frozenset(keys)).entries)

    if last in ("exec_run", "exec_create") and (user := given("user").get("user")):
        users = (
            said(render(option))
            for option, _, optional in members(user)
            if not optional and truth(option) is not False
        )
        harness.users += [Mention(replace(one, label=f"{last} as {one.text}"), *whose(())) for one in users]
    elif name.endswith(("networks.create", ".create_network")):
        keywords = given("name", "internal")
        named = evaluator.value(call.args[0], frame) if call.args else keywords.get("name")
        internal = "internal" in keywords and truth(keywords["internal"]) is not False
        harness.networks.append(
            (render(named).text if named else "", Said("internal" if internal else "open", place))
        )
    elif last == "disconnect" and call.args and re.search(r"(?i)net|bridge", name):
        harness.disconnects.append(Said(name, place))
    elif last.endswith("NetworkPolicy"):
        harness.network_policies.append(place)
    elif re.fullmatch(r"Claude(Agent|Code)Options", last):
        words = sdk_words(evaluator.keywords(call, frame, frozenset(_SDK_FLAGS)), Said(last, place))
        harness.agents.append(AgentStart("claude-code", words, {}, *whose(())))
    elif fits("web_tool_calls", name):
        harness.web_tools.append(Mention(Said(last, place, label=f"{last}() is among the tools"), *whose(())))
    elif fits("provider_tool_calls", name):
        harness.provider_tools.append(Mention(Said(last, place), *whose(())))
    elif fits("browser_presets", name) and not call.args and not given("enable_browser", "cli_mode"):
        label = f"{last}() includes the browser unless it is told otherwise"
        harness.web_tools.append(Mention(Said("browser", place, label=label), *whose(())))


def sdk_words(table: Table, program: Said) -> tuple[Said, ...]:
    words = [program, *([Said(MANY + "options}", program.place)] if table.open else [])]
    for key, flag in _SDK_FLAGS.items():
        value = default(table.entries.get(key, Constant(program.place, None)))
        if isinstance(value, Constant | Table):
            continue
        items = [said(render(item)) for item, _, optional in members(value) if not optional]
        if items or (key == "tools" and isinstance(value, Items | Unknown)):
            words += [Said(flag, value.place), *(items or [Said("", value.place)])]
    return tuple(words)
