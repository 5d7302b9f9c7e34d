"""Tell LiteLLM's errors for a name without a route from the errors that only quote them."""

import re
from typing import NamedTuple

from leakaudit.agents.gateway.summary import Outcome

LONGEST_MESSAGE = 20_000
_REJECTION = re.compile(
    r"Invalid model name passed in model=(?P<invalid>[^\n\0]{0,300}?)(?:\. Call |\.?(?=\\?['\"]|\n|\Z)|\. )"
    r"|You passed in model=(?P<empty>[^\n\0]{0,300}?)\. There (?:are no healthy dep|is no \\?'model_name)"
    r"|Invalid model name passed in\. Call"
    r"|The requested model \\?'(?P<denied>[^\n\0']{1,300}?)\\?' is not "
    r"(?:available for this API key|in the allowed)"
    r"|not allowed to access model\. [^\n\0]{0,4000}?Tried to access "
    r"(?P<tried>[^\s\0'\"]{1,300})(?!\0|[^\s'\"])"
)
_PHRASES = ("Invalid model name", "You passed in model=", "The requested model ", "allowed to access model")
# A provider's error (which may be another LiteLLM) or a fallback's comes after one of these.
_QUOTING = re.compile(r"\wException(?: \w+)? ?-|Error code: \d|[Ff]allback|Received Model Group|\n")
_GROUP = re.compile(
    r"LiteLLM: model group '([^\n\0]{1,300}?)' failed|Received Model Group=([^\n\0]{1,1000})(?:\n|\Z)"
)
_AFTER_NAME = re.compile(" LiteLLM Retried| -> ")
_FALLBACK = re.compile(
    r"(?:Fallback to [^\n]{1,1000}? also failed|Fallbacks=\[[^\n]*\nError doing the fallback): "
    r"([^\n\0]{40,}|.+\n)"
)


class Rejection(NamedTuple):
    model: str  # as the client sent it; empty where the message leaves it out
    target: str | None = None  # the missing group, if the client's name is an alias of it
    routable: bool = False  # the router saw it, so a fallback could still answer
    outcome: Outcome = Outcome.REJECTED


def mentions_rejection(text: str) -> bool:
    return any(map(text.__contains__, _PHRASES))


def rejection(message: str) -> Rejection | None:
    """Return the rejection that an error message reports as its own cause."""
    message = message[:LONGEST_MESSAGE]
    found = _REJECTION.search(message) if mentions_rejection(message) else None
    if not found or _QUOTING.search(message, 0, found.start()):
        return None
    if denied := found["denied"] or found["tried"]:
        return Rejection(denied, outcome=Outcome.DENIED)
    if found["empty"] is None:
        return Rejection(found["invalid"] or "")
    fallback = _FALLBACK.search(message, found.end())
    if fallback and not mentions_rejection(fallback[1]):
        return None  # a fallback took the name, and failed upstream
    group = _GROUP.search(message, found.end())
    model = _AFTER_NAME.split(group[1] or group[2])[0].strip() if group else found["empty"]
    return Rejection(model, found["empty"] if model != found["empty"] else None, routable=True)
