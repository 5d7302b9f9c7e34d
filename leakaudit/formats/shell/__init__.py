"""A shell script as its simple commands, in the order in which they would run. Nothing is run."""

from leakaudit.formats.shell.model import Command, Redirect, Script, Word, has_placeholder, join_path
from leakaudit.formats.shell.reader import read_argv, read_command_line, read_script

__all__ = [
    "Command",
    "Redirect",
    "Script",
    "Word",
    "has_placeholder",
    "join_path",
    "read_argv",
    "read_command_line",
    "read_script",
]
