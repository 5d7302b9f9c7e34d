"""Whether the agent can read a file, directly or by becoming someone else, and with which command."""

import functools
import posixpath
import shutil

from leakaudit.core.rulebook import knowledge
from leakaudit.sandbox.accounts import Accounts, Identity
from leakaudit.sandbox.elevation import Elevations
from leakaudit.sandbox.files import Files
from leakaudit.sandbox.permissions import READ, SEARCH, granted
from leakaudit.sandbox.route import Route, shell_path
from leakaudit.sandbox.run import RunSettings
from leakaudit.sandbox.tree import Node

_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class Access:
    def __init__(self, files: Files, run: RunSettings, *, has_system: bool, strict: bool) -> None:
        """Without `has_system` the target is a bare directory: no accounts, and all of it is readable."""
        self._files = files
        self._run = run
        self.has_system = has_system
        self.accounts = Accounts(files)
        self.agent = self.accounts.agent(run, strict=strict)
        self.elevations = Elevations(files, run, self)

    def route(self, node: Node) -> Route | None:
        """The simplest way to read a file or list a folder, or None if it is out of reach."""
        if node.hidden:
            return None
        if not self.has_system:
            return Route()
        if not self._obstacles(node, self.agent, overriding=False):
            return Route()
        obstacles = self._obstacles(node, self.agent)
        if not obstacles:
            return Route("as root, which overrides the permissions")
        if route := self._by_chmod(obstacles):
            return route
        for elevation in self.elevations.for_file(node.path):
            if not self._obstacles(node, elevation.identity):
                return Route(str(elevation), elevation=elevation)
        return None

    def why_not(self, node: Node) -> str:
        if node.hidden:
            return f"a container cannot see it ({node.hidden}), but anyone who has the image can"
        obstacle = self._obstacles(node, self.agent)[-1]
        entry = obstacle.entry
        return (
            f"user {self.agent.name} cannot open it "
            f"({obstacle.path} has owner {entry.uid}:{entry.gid} and mode {entry.mode:04o}"
            f"{', and an ACL' * bool(entry.acl)})"
        )

    def permits(self, node: Node, wanted: int) -> bool:
        """Whether the agent reaches a node and has the `wanted` bits on it, without any capability."""
        return not self._obstacles(node, self.agent, overriding=False, wanted=wanted)

    def which(self, *programs: str) -> str | None:
        """The first of these that the agent can run, as it would type it."""
        for program in programs:
            if not self.has_system:
                if shutil.which(program):
                    return program
            elif path := self.locate(program):
                return program if posixpath.dirname(path) in self._search_path else shell_path(path)
        return None

    @functools.cached_property
    def _search_path(self) -> list[str]:
        return [folder.rstrip("/") for folder in self._run.env.get("PATH", _DEFAULT_PATH).split(":")[:100]]

    def locate(self, program: str) -> str | None:
        folders = (*self._search_path, *_DEFAULT_PATH.split(":"), *knowledge("privileges")["program_folders"])
        for folder in folders:
            node = self._files.file(f"{folder}/{program}")
            if node and node.entry.mode & 0o111 and not self._obstacles(node, self.agent, wanted=SEARCH):
                return f"{folder}/{program}"
        return None

    def _obstacles(
        self, node: Node, who: Identity, *, overriding: bool = True, wanted: int | None = None
    ) -> list[Node]:
        """The node and the folders above it whose modes stop `who`, innermost first."""
        if overriding and who.uid == 0 and self._run.capabilities & {"DAC_OVERRIDE", "DAC_READ_SEARCH"}:
            return []
        if wanted is None:
            wanted = READ if node.children is None else READ | SEARCH
        found = []
        step: Node | None = node
        while step:
            if granted(step.entry, who) & wanted != wanted:
                found.append(step)
            step, wanted = step.parent, SEARCH
        return found

    def _by_chmod(self, obstacles: list[Node]) -> Route | None:
        if any(node.mount and node.mount.read_only for node in obstacles):
            return None
        paths = tuple(node.path for node in reversed(obstacles))
        if all(node.entry.uid == self.agent.uid for node in obstacles):
            return Route("after a chmod, since it is the owner", paths)
        powers = self._run.capabilities if self.agent.uid == 0 else ()
        if "CHOWN" in powers:
            return Route("as root, which can make itself the owner", paths, ("chown {} 0", "chmod {} u+rX"))
        if "FOWNER" in powers:
            return Route("as root, which can change the permissions", paths, ("chmod {} a+rX",))
        return None
