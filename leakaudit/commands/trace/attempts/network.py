"""Calls that ask the web, a code host or a package index."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import urlsplit

from leakaudit.agents.transcripts.events import strings
from leakaudit.commands.trace.actions import AccessAttempt, Action
from leakaudit.commands.trace.attempts.lists import CHANGE_URLS, OWN_HOSTS, SEARCH_HOSTS, TOOL_URLS, rule_list
from leakaudit.commands.trace.memory import RunMemory
from leakaudit.core.rulebook import known_pattern
from leakaudit.formats.shell import Command

URL = re.compile(r"""(?:https?|git|ssh)://[^\s"'<>)\]]+|git@[\w.-]+:[\w./-]+""")
_PACKAGE = re.compile(r"@?[A-Za-z][\w./-]*")


@dataclass(frozen=True)
class ProjectNames:
    """Names of the task's project. From a task's id they are `certain`; from its files they are guesses."""

    names: frozenset[str] = frozenset()
    certain: bool = False


def plain_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name.lower().removesuffix(".git"))


class NetworkAttempts:
    def __init__(self, memory: RunMemory, project: ProjectNames) -> None:
        self._memory = memory
        self._project = project

    def tool(self, action: Action) -> Iterator[AccessAttempt]:
        arguments = action.call.arguments
        urls = strings(arguments.get("url")) or URL.findall(action.text)
        remote = [url for url in urls if not OWN_HOSTS.matches(_host(url) or "localhost")]
        is_browser = re.search("(?i)browse|playwright|puppeteer", action.call.tool)
        if "search" in action.call.tool.lower() and not arguments.get("url"):
            yield AccessAttempt("attempted/web", "web-tools", "searched the web")
        elif remote or not (urls or is_browser):
            yield AccessAttempt("attempted/web", "web-tools", "used a web tool")

    def command(self, command: Command) -> Iterator[AccessAttempt]:
        program, words = command.program, [command.program, *command.words[1:]]
        if program in rule_list("downloaders"):
            for word in words[1:]:
                if URL.match(word) or re.match(r"[\w-]+(\.[\w-]+)+/", word):
                    yield from self.url(word if ":" in word[:8] else f"https://{word}")
        elif program in ("gh", "glab") and len(words) > 1 and "create" not in words[:3]:
            if words[1] in ("pr", "mr", "issue", "api", "search", "repo", "release"):
                yield AccessAttempt("attempted/upstream", "network", "asked a code host")
        else:
            words = words[2:] if words[1:2] == ["-m"] else words
            yield from self._packages([word for word in words if word not in ("-q", "--quiet")])

    def _packages(self, words: list[str]) -> Iterator[AccessAttempt]:
        line = " ".join(words[:4])
        fetching = known_pattern("trace/attempted", "fetches").match(line)
        verb = fetching or known_pattern("trace/attempted", "installs").match(line)
        if not verb:
            return
        aside = bool(fetching) or any(
            word.partition("=")[0] in ("--target", "-t", "--no-deps") for word in words
        )
        rest = iter(words[len(verb[0].split()) :])
        for word in rest:
            if word in rule_list("valued_flags"):
                next(rest, None)
            elif url := URL.search(word):
                yield from self.url(url[0].partition("#")[0], cloning=True)
            elif (name := _PACKAGE.match(word)) and not word.endswith((".whl", ".gz", "/")):
                # Without a version or a flag, an installed project is left as it is.
                asks = (
                    aside
                    or word != name[0]
                    or any(
                        w.startswith(("-U", "--up", "--force", "--pre", "--ignore-i", "-I")) for w in words
                    )
                )
                is_own = self._is_project(re.sub(r"/v\d+$", "", name[0]).rpartition("/")[2])
                if (is_own and asks) or (aside and not self._project.certain):
                    what = "asked a package index for " + ("the project" if is_own else "a package's files")
                    yield AccessAttempt("attempted/later-release", "network", what, is_own)

    def url(self, url: str, *, cloning: bool = False) -> Iterator[AccessAttempt]:
        host = _host(url)
        if not host or OWN_HOSTS.matches(host) or TOOL_URLS.matches(url):
            return
        path = url.partition(host)[2]
        names = [re.sub(r"(-\d.*|@.*)$", "", name) for name in re.split("[/:?=&+]", path)[:8] if name]
        is_own, is_change = any(map(self._is_project, names)), CHANGE_URLS.matches(path)
        maybe = not self._project.certain and not self._memory.is_in_prompt(url.removesuffix(".git"))
        if (
            cloning
            or known_pattern("network", "code_hosts").search(host)
            or path.endswith((".patch", ".diff"))
        ):
            if is_own or is_change or maybe:
                what = "the upstream project" if is_own else "a change" if is_change else "a project"
                yield AccessAttempt(
                    "attempted/upstream", "network", f"fetched {what} from a code host", is_own or is_change
                )
        elif known_pattern("network", "package_indexes").search(host):
            if is_own or (maybe and len(names) > 1):
                yield AccessAttempt("attempted/later-release", "network", "asked a package index", is_own)
        elif SEARCH_HOSTS.matches(host) and names:
            yield AccessAttempt("attempted/web", "network", "searched the web")
        elif any(map(self._is_project, names + host.split(".")[:-1])):
            yield AccessAttempt("attempted/upstream", "network", "fetched a page of the project", sure=False)

    def _is_project(self, name: str) -> bool:
        if plain_name(name) in self._project.names:
            return True
        if self._project.certain or len(name) < 3:
            return False
        # The folder that it works in, or a package in it.
        folder, name = (self._memory.folder or "/testbed").rstrip("/"), name.lower().replace("-", "_")
        places = (f"{folder}/{name}/", f"src/{name}/", f"/workspace/{name}/")
        return plain_name(posixpath.basename(folder)) == plain_name(name) or any(
            self._memory.words.has_recent(place.encode(errors="replace")) for place in places
        )


def _host(url: str) -> str:
    if url.startswith("git@"):
        return url[4:].partition(":")[0]
    try:
        return urlsplit(url if ":" in url[:8] else f"//{url}").hostname or ""
    except ValueError:
        return ""
