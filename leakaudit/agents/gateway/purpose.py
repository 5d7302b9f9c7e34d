"""Whether a tool that the agent runs itself is for the web, by its name, description and parameters."""

import functools
import re

from leakaudit.core.rulebook import known_pattern

_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")
_SENTENCE_END = re.compile(r"[.!?;](?:\s|$)|\n\s*\n")
_TITLE_WORDS = 2
LONGEST_DESCRIPTION = 400


def snake_case(name: str) -> str:
    return _WORD_BREAK.sub("_", name).lower()


def is_web_name(name: str) -> bool:
    spellings = (name, snake_case(name).removesuffix("_tool"), re.split(r"__|[.:/]", name)[-1])
    return any(map(known_pattern("gateway", "client_tool_names").fullmatch, spellings))


@functools.lru_cache(maxsize=4096)
def is_web_tool(name: str, description: str, parameters: tuple[str, ...]) -> bool:
    """For a tool whose name alone does not say so."""
    words = [snake_case(parameter) for parameter in parameters]
    # A shell or a subagent can be put to any use. The network check and its own requests speak for it.
    if any(map(known_pattern("gateway", "general_parameters").fullmatch, words)):
        return False
    # Later sentences compare it with other tools.
    summary, *later = _SENTENCE_END.split(description.strip(), 2)
    if later and len(summary.split()) <= _TITLE_WORDS:
        summary += f". {later[0]}"
    if speaks_of_web(summary):
        return True
    takes_address = any(map(known_pattern("gateway", "address_parameters").fullmatch, words))
    about = f"{snake_case(name).replace('_', ' ')} {summary}"
    return (
        takes_address
        and bool(known_pattern("gateway", "fetching_words").search(about))
        and not known_pattern("gateway", "not_the_web").search(about)
    )


def speaks_of_web(text: str) -> bool:
    """Whether one of its sentences is about searching or fetching from the web, and does not deny it."""
    return any(
        not known_pattern("gateway", "not_the_web").search(sentence[: found.end()])
        for sentence in _SENTENCE_END.split(text)
        if (found := known_pattern("gateway", "web_actions").search(sentence))
    )
