"""Shell commands that start a container or an agent, make a network, or hand out rights."""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from leakaudit.agents.command import invocations
from leakaudit.commands.repo.launch.arguments import read_arguments
from leakaudit.commands.repo.launch.knowledge import facts, has
from leakaudit.commands.repo.launch.model import AgentStart, Harness, Mention, Said, Start
from leakaudit.commands.repo.launch.shell_lines import Line, Source, engine_verb, lines_of
from leakaudit.commands.repo.roles import Role, telling
from leakaudit.core.errors import InputError
from leakaudit.core.rulebook import knowledge
from leakaudit.formats.python.evaluate import TooMuchWork
from leakaudit.formats.python.values import Place
from leakaudit.formats.shell import has_placeholder

# Given the names nearest to a container (its own, its image's), whose it is and a stable name for it.
Whose = Callable[[Sequence[str]], tuple[Role, str]]
_MOST_COMMANDS = 500  # of interest, in one script
_AGENT_WORD = re.compile(r"(?i)claude|codex|gemini|opencode")
_AGENT_VARIABLE = re.compile(
    r"(?i)[${].*(claude|codex|gemini|opencode)(?!.*(model|key|home|dir|log|version))"
)
_SWITCHING_WRAPPERS = {"su", "runuser", "gosu", "su-exec", "setpriv", "sudo"}


def always(whose: Whose) -> Callable[[Line], Whose]:
    return lambda _: whose


def collect(variants: Iterable[Source], whose: Callable[[Line], Whose], harness: Harness) -> None:
    """The first variant is what runs by default; the others show what could be switched on."""
    starts: dict[Place, Start] = {}
    first = len(harness.agents)
    for number, source in enumerate(variants):
        for count, line in enumerate(lines_of(source)):
            if count > _MOST_COMMANDS:
                raise TooMuchWork
            verb, rest = engine_verb(line.words)
            if verb and (verb.text in ("run", "create") or line.command.program in facts("host_engines")):
                _start(line, verb, rest, whose(line), harness, starts)
            elif agent := _agent(line, whose(line)):
                same = (
                    i
                    for i in range(first, len(harness.agents))
                    if harness.agents[i].words[0] == agent.words[0]
                )
                if number and (index := next(same, None)) is not None:
                    known = harness.agents[index]
                    harness.agents[index] = replace(known, optional=(*known.optional, *agent.words))
                else:
                    harness.agents.append(agent)
            if not number:
                _other(line, verb, rest, whose(line), harness)


def _start(
    line: Line, verb: Said, rest: Sequence[Said], whose: Whose, harness: Harness, starts: dict[Place, Start]
) -> None:
    arguments = read_arguments(rest, on_host=line.command.program in facts("host_engines"))
    if not (arguments.settings or (rest and rest[0].text.startswith(("-", "$", "{"))) or len(rest) in (1, 2)):
        return  # a sentence that begins with these words
    start = starts.get(verb.place)
    if start is None:
        names = [said.text for key, said in arguments.settings if key == "name"]
        names += [arguments.operand.text] if arguments.operand else []
        names += [word.text for word in arguments.command[:3] if " " not in word.text]
        role, name = whose(telling(names))
        if chore := chore_in([word.text for word in arguments.command]):
            role = Role("builder", f"it only runs {chore}")
        elif (
            verb.text == "create"
            and not arguments.command
            and {key for key, _ in arguments.settings} <= {"name"}
            and len(rest) < 6
            and not any(re.fullmatch("-[it]+", word.text) for word in rest)
        ):
            role = Role("builder", "it is created with nothing to run, as for copying files out of an image")
        program = line.words[0]
        near = program.place.path == verb.place.path and 0 <= verb.place.line - program.place.line <= 1
        how = f"{program.text.rpartition('/')[2] if program.known else 'docker'} {verb.text}"
        start = starts[verb.place] = Start(how, program.place if near else verb.place, role, name)
        start.unknown_arguments = arguments.unknown or not arguments.operand
        start.add("image", filter(None, [arguments.operand]))
        start.add("command", arguments.command)
        harness.starts.append(start)
        if line.command.program in facts("host_engines"):
            start.hosted = True
            if not any(key == "network" for key, _ in arguments.settings):
                start.add(
                    "network", [Said("host", start.place, label="it has the host's network by default")]
                )
    for key, said in arguments.settings:
        start.add(key, [said])


def chore_in(command: Sequence[str]) -> str | None:
    """The program, if a container's command only copies, lists or removes files."""
    script = [word for word in command if word not in ("sh", "bash", "/bin/sh", "/bin/bash", "-c", "-lc")]
    parts = (part.split() for part in re.split(r"[;|&\n]+", " ".join(script)[:2000]))
    programs = [words[0] for words in parts if words and words[0] not in ("set", "cd")]
    is_chore = programs and all(program in facts("chores") for program in programs) and script != ["cat"]
    return programs[0] if is_chore else None


def _agent(line: Line, whose: Whose) -> AgentStart | None:
    texts = line.texts
    told = next(filter(None, map(facts("telling_flags").get, texts)), None)
    if not (told or any(map(_AGENT_WORD.search, texts[:6]))):
        return None
    if engine_verb(line.words)[0]:
        return None
    if named := _AGENT_VARIABLE.match(texts[0]):
        texts[0] = named[1].lower()
    elif told and has_placeholder(texts[0]):
        texts[0] = told
    try:
        runs = [run for run in invocations(shlex.join(texts), line.command.env, "/root") if run.agent]
    except InputError:
        return None
    if not runs or not runs[0].args or runs[0].args[0] in knowledge("web-tools")["housekeeping"]:
        return None
    if {"--help", "--version"}.intersection(texts):
        return None
    run = runs[0]
    # A list of names such as "claude", "codex" is no command line.
    if not (any(word.startswith("-") for word in run.args) or run.args[0] in ("exec", "run")):
        return None
    words = line.words[-len(run.args) - 1 :]
    role, name = whose(())
    if chore := next((word for word in run.args if has("chore_prompts", word)), None):
        role = Role("builder", f"its prompt begins with '{chore[:30]}'")
    return AgentStart(str(run.agent), words, dict(run.env), role, name)


def _other(line: Line, verb: Said | None, rest: Sequence[Said], whose: Whose, harness: Harness) -> None:
    command, first, texts = line.command, line.words[0], line.texts
    if verb and verb.text == "network" and len(rest) > 1:
        if rest[0].text == "create":
            internal = any(word.text in ("--internal", "--internal=true") for word in rest)
            after = zip(rest[1:], rest, strict=False)
            names = (
                word
                for word, before in after
                if not re.match(r"-(?!-internal|-attachable)[^=]*$", before.text)
            )
            name = next((word.text for word in names if not word.text.startswith("-")), rest[-1].text)
            harness.networks.append((name, Said("internal" if internal else "open", verb.place)))
        elif rest[0].text == "disconnect":
            harness.disconnects.append(rest[0])
    elif verb and verb.text == "exec":
        users = (said for key, said in read_arguments(rest).settings if key == "user")
        harness.users += [Mention(user, *whose(())) for user in users]
    elif command.user and (wrappers := sorted(_SWITCHING_WRAPPERS.intersection(command.wrappers))):
        label = f"{wrappers[0]} {command.user}"
        harness.users.append(Mention(Said(command.user, first.place, label=label), *whose(())))
    for index, word in enumerate(line.words[1:], 2):
        flag, equals, value = word.text.partition("=")
        if flag.startswith("--") and flag.endswith(".docker_args"):
            given = value if equals else "".join(texts[index : index + 1])
            start = Start(
                f"{command.program} {flag}", word.place, Role("agent", "an agent framework is started"), flag
            )
            for key, said in read_arguments(
                [replace(word, text=t) for t in re.findall(r"[^\s\[\]\"',]+", given)]
            ).settings:
                start.add(key, [said])
            harness.starts.append(start)
    if command.program in ("echo", "printf", "tee", "cat", "sed"):
        printed = [*line.words, *([replace(first, text=command.stdin)] if command.stdin else [])]
        for word in printed:
            if re.search(r"NOPASSWD:\s*ALL", word.text):
                said = Said("sudo", word.place, label=" ".join(word.text.split())[:80])
                harness.grants.append(Mention(said, *whose(())))
    elif command.program in ("usermod", "useradd", "adduser", "gpasswd", "addgroup"):
        on_host = re.search(r"\$\{?(SUDO_)?USER\b|whoami", str(command)) or "sudo" in command.wrappers
        if not on_host and any("docker" in text.split(",") for text in texts[2:]):
            harness.grants.append(
                Mention(Said("docker-group", first.place, label=str(command)[:80]), *whose(()))
            )
