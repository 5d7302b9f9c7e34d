"""Put a dummy in the place of each key, and the stand-in's address in that of each gateway's.

It works on text, so that shell lines, JSON, TOML and YAML all keep their form.
"""

import functools
import re
from collections.abc import Mapping

from leakaudit.core.rulebook import knowledge, known_pattern

DUMMY_KEY = "sk-leakaudit-dummy"
_GIVES = r"""\\?["']?[ \t]*[=:][ \t]*\\?["']?"""  # between a name and its value
_ORIGIN = r"https?://[\w.:@%\[\]${}-]+"
_PASSWORD_IN_URL = re.compile(r"(?<=://)[^\s/@\"']{1,500}@")
_BEARER = re.compile(r"(?<=Bearer )[\w.+/=~-]{4,}")
_NO_KEY = re.compile(r"[/~.].*|\d{0,7}|true|false|null|none|yes|no|on|off", re.IGNORECASE)


def _names(kind: str) -> str:
    return known_pattern("rehearse", kind).pattern


@functools.cache
def _assignments(kind: str, value: str) -> re.Pattern[str]:
    """Match `name = value` in any syntax, and `--name value`."""
    name = rf"(?:{_names(kind)})"
    lead = rf"{name}{_GIVES}|--[\w-]{{0,40}}{name}[ \t]+[\"']?"
    return re.compile(rf"(?P<lead>{lead})(?P<value>{value})", re.IGNORECASE)


def is_key_name(name: str) -> bool:
    return bool(re.search(rf"(?:{_names('key_names')})(_ID)?$|^KEY$", name, re.IGNORECASE))


def is_address_name(name: str) -> bool:
    return bool(re.search(rf"(?:{_names('address_names')})$", name, re.IGNORECASE))


class Dummies:
    def __init__(self, url: str, variables: Mapping[str, str]) -> None:
        self._url = url
        keys = (value for name, value in variables.items() if _holds_key(name, value))
        # A placeholder such as "required" is also a word, which must stay wherever else it stands.
        self._keys = sorted({key for key in keys if _is_no_word(key)}, key=len, reverse=True)

    def in_variable(self, name: str, value: str) -> str:
        if _holds_key(name, value):
            return DUMMY_KEY
        if is_address_name(name):
            value = re.sub(f"^{_ORIGIN}", self._url, value)
        return self.in_settings(value)

    def in_settings(self, text: str, *, is_source: bool = False) -> str:
        """Replace keys, known also by the names that they are given to, and the addresses of gateways.

        In a program's source most of what such names get is code, or a word that the program needs.
        """

        def with_dummy(found: re.Match[str]) -> str:
            lead, value = found["lead"], found["value"]
            is_literal = not is_source or (lead.endswith(("'", '"')) and _is_no_word(value))
            return lead + (DUMMY_KEY if is_literal and _is_key(value) and value != "Bearer" else value)

        addresses = _assignments("address_names", rf"{_ORIGIN}|\$\w+|\$\{{\w+\}}")
        text = addresses.sub(lambda found: found["lead"] + self._url, self.in_any_text(text))
        text = _BEARER.sub(DUMMY_KEY, _PASSWORD_IN_URL.sub("", text))
        return _assignments("key_names", r"[\w.+/=~-]++(?![(\[])").sub(with_dummy, text)

    def in_any_text(self, text: str) -> str:
        """Replace keys that a variable holds, or that look like a provider's."""
        for key in self._keys:
            text = text.replace(key, DUMMY_KEY)
        for sign, shape in knowledge("rehearse")["key_shapes"].items():
            if sign in text:
                text = re.sub(rf"\b{shape}", DUMMY_KEY, text)
        return text


def _holds_key(name: str, value: str) -> bool:
    """With a suffix, as in API_KEY_PROD and API_KEY_HEADER, the value must look like a key too."""
    if is_key_name(name):
        return _is_key(value)
    has_suffix = is_key_name(name.rpartition("_")[0])
    return has_suffix and _is_key(value) and _is_no_word(value) and not re.fullmatch(r"[A-Z\d_]+", value)


def _is_key(value: str) -> bool:
    return not _NO_KEY.fullmatch(value)


def _is_no_word(key: str) -> bool:
    return len(key) >= 20 or (len(key) >= 7 and any(character.isdigit() for character in key))
