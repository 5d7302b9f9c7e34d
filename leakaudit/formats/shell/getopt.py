"""Split a command's arguments into options and operands, as getopt does."""

from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass
class CommandOptions:
    """A command's options, named without their dashes, and its operands."""

    flags: set[str] = field(default_factory=set)
    values: dict[str, list[str]] = field(default_factory=dict)
    operands: list[str] = field(default_factory=list)

    def has(self, *names: str) -> bool:
        """Return whether any of these options was given."""
        return not self.flags.isdisjoint(names)

    def value(self, *names: str) -> str:
        """Return the last value of the first of these options that has one, or an empty string."""
        return next((self.values[name][-1] for name in names if name in self.values), "")

    def all_values(self, *names: str) -> list[str]:
        """Return every value that was given to these options."""
        return [value for name in names for value in self.values.get(name, ())]


def parse_options(arguments: Iterable[str], valued: str = "") -> CommandOptions:
    """Return the options and operands. `valued` names the options that take a value, with blanks between."""
    found, takes_value, rest = CommandOptions(), valued.split(), iter(arguments)
    for word in rest:
        if word == "--":
            found.operands += rest
        elif word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            found.flags.add(name)
            if equals or name in takes_value:
                found.values.setdefault(name, []).append(value if equals else next(rest, ""))
        elif word.startswith("-") and word != "-":
            for at, letter in enumerate(word[1:], 2):
                found.flags.add(letter)
                if letter in takes_value:
                    found.values.setdefault(letter, []).append(word[at:] or next(rest, ""))
                    break
        else:
            found.operands.append(word)
    return found
