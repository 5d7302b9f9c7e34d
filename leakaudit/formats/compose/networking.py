"""A service's networks and extra hosts."""

from typing import Any

from leakaudit.formats.compose import values
from leakaudit.formats.compose.reading import Invalid
from leakaudit.formats.compose.tree import ComposeText
from leakaudit.formats.compose.values import ComposeScope


def networks(
    key: ComposeText, value: Any, scope: ComposeScope
) -> dict[ComposeText, dict[str, list[ComposeText]]]:
    joined = value if isinstance(value, dict) else dict.fromkeys(values.texts(key, value))
    return {
        name: {
            "aliases": values.texts(
                ComposeText.at(name.place, "aliases"), values.mapping(name, how).get("aliases")
            )
        }
        for name, how in joined.items()
    }


def extra_hosts(key: ComposeText, value: Any, scope: ComposeScope) -> list[tuple[str, str]]:
    entries = []
    if isinstance(value, dict):
        entries = [(str(name), item) for name in value for item in values.text_or_texts(name, value[name])]
    for entry in [] if isinstance(value, dict) else values.texts(key, value):
        name, separator, addresses = entry.partition("=" if "=" in entry else ":")
        if name and separator:
            entries.append((name, ComposeText(addresses)))
        else:
            scope.reading.reject(Invalid(entry.place, f"the extra host '{entry}' is not NAME=ADDRESS"))
    return [(name, address.strip("[]")) for name, addresses in entries for address in addresses.split(",")]
