"""Tell commands from the prose, patterns and messages that quote them."""

import re

from leakaudit.commands.repo.scripts.builder import Builder, Origin, StepContext, is_dockerfile

_SENTENCE = re.compile(r"[-*\d.>\s]*(?:[A-Z][a-z']*|I)[,:]?(?: +[\w`'(),/{}.-]+){2,}")
_PATTERN = re.compile(r"\\s[+*]|\(\?[:P=!]|\.\*\??[ \\)]|\\b\w+\\")
_COMMAND = re.compile(
    r"(?:^|[;&|(] *|\b(?:then|do|sudo|RUN) +|-l?c +['\"]|\} +)[ \t]*(?:\w+=\S* +)*(?:/[\w/]+/)?"
    r"(?:git|gh|rm|shred|unlink|mv|cp|cd|ln|tar|cat|echo|printf|bash|sh|docker|podman|find|pushd|chmod|patch"
    r"|curl|wget|timeout)"
    r" +\S|^[ \t]*(?:FROM|RUN|COPY|ADD|WORKDIR|USER) +\S",
    re.MULTILINE,
)
_HEREDOC = re.compile(r"<<-? *['\"]?\w")


def is_commands(text: str) -> bool:
    """Return whether a text is commands, and not prose or a pattern that quotes them."""
    if not _COMMAND.search(text):
        return False
    if text.lstrip().startswith(("#!", "FROM ")):
        return True
    head = _HEREDOC.split(text, 1)[0]
    lines = [line for line in head.split("\n") if line.strip() and not line.lstrip().startswith("#")]
    if "```" in head or (
        len(lines) <= 2 and _PATTERN.search(head) and not re.search(r"\b(sed|grep)\b", head)
    ):
        return False
    sentences = [bool(_SENTENCE.match(line[:300])) for line in lines]
    return not (sentences and (sentences[0] or sum(sentences) * 5 > len(sentences)))


def add_text(builder: Builder, text: str, origin: Origin, setting: StepContext) -> str:
    """Add a Dockerfile, a part of one, or shell text, and return the folder that it ends in."""
    if is_dockerfile(text) and not re.search(
        r"(?m)^[ \t]*(?:cat|docker|tee)\b.*<<", text.partition("FROM ")[0]
    ):
        builder.dockerfile(text, origin, setting)
        return setting.cwd
    return builder.shell(text, origin, setting)
