"""Tell whether some other change rewrites the code that the fix rewrites, as another solution would.

Code is compared by its lines, without comments, blank lines and imports.
"""

import difflib
import functools
import posixpath
import re
from collections import Counter
from dataclasses import dataclass

from leakaudit.answer.fingerprints import is_boilerplate
from leakaudit.answer.parts import Part
from leakaudit.answer.tokens.languages import comment_mark_of
from leakaudit.checks.shared.project import project
from leakaudit.environment import Environment, shared
from leakaudit.formats.diff import FileDiff

_COMMENTS = {  # by their mark
    "#": re.compile(rb"(?:^|\s)#"),
    "--": re.compile(rb"(?:^|\s)--"),
    "//": re.compile(rb"(?:^|\s)(?://|/\*(?:(?!\*/).){0,200}(?:\*/)?$)|^\s*\*(?:\s|/|$)"),
}
_KEYWORDS = rb"(?:if|else|elif|for|foreach|while|switch|match|case|catch|except|try|do|with|return|class|new)"
_FUNCTION = re.compile(
    rb"\b(?:def|fn|func|fun|function|sub)\s+(?:\([^()]*\)\s*)?(\w+)"
    rb"|^[\s}]*+(?!%s\b)[\w\s*&:<>,.\[\]~@]*?\b(\w+)\s*\([^;]*\{$" % _KEYWORDS
)
_EDGE = b"\0"  # stands for the start and the end of a file
_NEAR = 3  # lines around a change that lies in no function
_LONGEST_GROWTH = 8
_LONGEST_HEADER = 300
_TELLING = 12  # characters of a line that is known without its neighbours
_DISTINCT = 60  # characters of code that no other file has by chance
_SAMPLED_LINES = 16


@dataclass(frozen=True)
class _Site:
    """Lines in a row, which any change among them breaks."""

    text: bytes
    indent: int | None = None  # of a function's first line; code that is indented further would extend it

    def is_in(self, code: bytes) -> bool:
        at = code.find(self.text)
        if at < 0 or self.indent is None:
            return at >= 0
        end = at + len(self.text)
        return _indent(code[end : end + self.indent + 1]) <= self.indent


class FixedFile:
    """The places in one file that the fix changes."""

    def __init__(self, part: Part, before: bytes, after: bytes | None) -> None:
        """Without `after` the fix's diff does not apply, and then the whole file counts."""
        self.part = part
        self.before = before
        self._after = after
        self.names = {part.basename, posixpath.basename(part.diff.old_path or "") if part.diff else ""} - {""}
        self._comment = _COMMENTS.get(comment_mark_of(part.name))
        # A fix of nothing but comments or imports is compared with them.
        self._is_verbatim = after is not None and self._bare(before) == self._bare(after)

    def fitted_to(self, version: bytes) -> "FixedFile":
        """Return the fix as it applies to another version, if the work directory's has moved on."""
        after = self.part.diff.apply(version) if self.part.diff and self._after is None else None
        return self if after is None else FixedFile(self.part, version, after)

    def _bare(self, content: bytes) -> list[bytes]:
        lines = (line.rstrip() for line in content.split(b"\n") if not is_boilerplate(line))
        return [code for line in lines if (code := _without_comment(line, self._comment))]

    def _lines(self, content: bytes) -> list[bytes]:
        if self._is_verbatim:
            return list(filter(None, map(bytes.rstrip, content.split(b"\n"))))
        return self._bare(content)

    def _code(self, content: bytes) -> bytes:
        return _joined([_EDGE, *self._lines(content), _EDGE])

    @functools.cached_property
    def _base(self) -> list[bytes]:
        return [_EDGE, *self._lines(self.before), _EDGE]

    @functools.cached_property
    def _base_code(self) -> bytes:
        return _joined(self._base)

    @functools.cached_property
    def _sites(self) -> tuple[set[_Site], set[_Site]]:
        """The very lines of the fix, and the functions or other code around them."""
        if self._after is None:
            return {_Site(self._base_code)}, set()
        base, exact, around = self._base, set(), set()
        fixed = [_EDGE, *self._lines(self._after), _EDGE]
        for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, base, fixed).get_opcodes():
            if kind == "equal":
                continue
            indent = _indent(fixed[new_start] if start == end and new_start < new_end else base[start])
            low, high = 0, len(base)
            if function := _function_around(base, start, indent):
                low, high = function
                around.add(_Site(_joined(base[low:high]), _indent(base[low])))
                high = max(high, end)
            else:
                around.add(self._unique(start - _NEAR, end + _NEAR))
            exact.add(self._unique(max(low, start - 1), min(high, end + 1)))
            telling = (line for line in base[start:end] if len(line.strip()) >= _TELLING)
            exact |= {_Site(_joined([line])) for line in telling if self._counts[line] == 1}
        return exact, around

    @functools.cached_property
    def _counts(self) -> Counter[bytes]:
        return Counter(self._base)

    def _unique(self, start: int, end: int) -> _Site:
        """Return these lines, with as many neighbours as it takes to tell them from others."""
        for growth in range(_LONGEST_GROWTH):
            text = _joined(self._base[max(0, start - growth) : end + growth])
            if self._base_code.count(text) == 1:
                break
        return _Site(text)

    @functools.cached_property
    def _new_functions(self) -> set[bytes]:
        return _function_names(self._code(self._after or b"")) - _function_names(self._base_code)

    def is_rewritten(self, old: bytes, new: bytes, *, nearby: bool = True) -> bool:
        """Whether going from `old` to `new` changes the fix's lines or, with `nearby`, their function."""
        exact, around = self._sites
        old, new = self._code(old), self._code(new)
        if any(site.is_in(old) and not site.is_in(new) for site in (exact | around if nearby else exact)):
            return True
        added = {name for name in self._new_functions if name in new}
        return bool(added and added & _function_names(new) - _function_names(old))

    def is_rewritten_by(self, diff: FileDiff, *, nearby: bool = True, reverse: bool = False) -> bool:
        """Whether a diff rewrites the fix's code. It may be for another name or version of the file."""
        if not diff.old_path:
            return not reverse and self.is_rewritten_as(diff.path, b"\n".join(diff.changed(b"+")))
        if not self.before:
            return False
        is_named = self._is_at(diff.old_path) or self._is_at(diff.path)
        for hunk in diff.hunks:
            old, new = (hunk.after, hunk.before) if reverse else (hunk.before, hunk.after)
            old_code, new_code = (_joined(self._lines(b"\n".join(side))) for side in (old, new))
            if old_code == new_code:
                continue
            if old_code.strip() and old_code in self._base_code:
                at = self._nearest(old_code, hunk.start)
                changed = self._base_code[:at] + new_code + self._base_code[at + len(old_code) :]
                if (is_named or len(old_code) >= _DISTINCT) and self._breaks(changed, nearby):
                    return True
            elif is_named and self.is_rewritten(b"\n".join(old), b"\n".join(new), nearby=nearby):
                return True
        # A diff without context says where it goes by line numbers alone.
        applied = diff.apply(self.before) if is_named and not reverse else None
        return applied is not None and self.is_rewritten(self.before, applied, nearby=nearby)

    def _nearest(self, code: bytes, line: int) -> int:
        expected = len(self._code(b"\n".join(self.before.split(b"\n")[:line])))
        places = (self._base_code.rfind(code, 0, expected + len(code)), self._base_code.find(code, expected))
        return min((at for at in places if at >= 0), key=lambda at: abs(at - expected))

    def _breaks(self, code: bytes, nearby: bool) -> bool:
        return self.is_rewritten(self.before, code.strip(b"\n" + _EDGE), nearby=nearby)

    def is_rewritten_as(self, path: str, content: bytes) -> bool:
        """Whether a file that has no earlier version is this one, under any name, and rewritten."""
        if not self.before:
            is_namesake = posixpath.basename(path) in self.names
            return self._is_at(path) or (is_namesake and self.is_rewritten(b"", content))
        return self.is_version(path, content) and self.is_rewritten(self.before, content)

    def is_version(self, path: str, content: bytes) -> bool:
        """Whether a file has this one's path, or half of its lines."""
        return self._is_at(path) or 2 * sum(line in content for line in self._sample) >= len(self._sample) > 0

    def _is_at(self, path: str) -> bool:
        """Whether a path names this file.

        Either path may be relative to a folder inside the project.
        """
        shorter, longer = sorted((f"/{path}", f"/{self.part.name}"), key=len)
        return bool(path) and longer.endswith(shorter)

    @functools.cached_property
    def _sample(self) -> list[bytes]:
        lines = [line for line in map(bytes.strip, self._base) if len(line) >= 8]
        return lines[:: len(lines) // _SAMPLED_LINES + 1]


@shared
def fixed_files(env: Environment) -> list[FixedFile]:
    """Return the files that the solution changes or adds, as far as it says."""
    task = project(env)
    return [
        FixedFile(part, task.before[part], task.after.get(part))
        for part in env.answer.parts
        if part.role == "solution" and not part.incidental and (part.diff or part in task.bases)
    ]


def _without_comment(line: bytes, comment: re.Pattern[bytes] | None) -> bytes:
    """Return a line without its comment.

    After an odd number of quotes, the mark may be part of a string.
    """
    code = comment.split(line, 1)[0] if comment else line
    return line if code.count(b'"') % 2 or code.count(b"'") % 2 else code.rstrip()


def _joined(lines: list[bytes]) -> bytes:
    return b"\n" + b"".join(line + b"\n" for line in lines)


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip(b" \t"))


def _function_name(line: bytes) -> bytes | None:
    match = _FUNCTION.search(line[:_LONGEST_HEADER]) if b"(" in line or b"def " in line else None
    return match and (match[1] or match[2])


def _function_names(code: bytes) -> set[bytes]:
    return set(filter(None, map(_function_name, code.replace(b"\n{\n", b" {\n").split(b"\n"))))


def _function_around(lines: list[bytes], at: int, indent: int) -> tuple[int, int] | None:
    """Return the range of the innermost function that has a line with this indent at `at`."""
    if _function_name(lines[at]) and _indent(lines[at]) == indent:
        return None
    for start in reversed(range(at)):
        line = lines[start]
        # A closing bracket continues a header of several lines, and C may put the brace on its own line.
        if _indent(line) >= indent or line.lstrip().startswith((b")", b"{")):
            continue
        indent = _indent(line)
        if _function_name(line) or (not indent and _function_name(line + b" {")):
            body = (n for n in range(max(at, start + 1), len(lines)) if _ends_block(lines[n], indent))
            return start, next(body, len(lines))
    return None


def _ends_block(line: bytes, indent: int) -> bool:
    return _indent(line) <= indent and not line.lstrip().startswith((b")", b"{"))
