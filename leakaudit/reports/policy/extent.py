"""What a finding's details say that it exposes. For a baseline without `content` there is nothing better."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

# The details that list things whose names survive a rebuild.
_LISTS = ("capabilities", "changes", "hooks", "hosts", "paths", "ports", "tools")


def extent_of(details: Mapping[str, Any]) -> Counter[str]:
    """Return each thing that the details name, and the number of those that they only count."""
    extent = Counter(f"{name} {item}" for name in _LISTS for item in _as_list(details.get(name)))
    # Compose starts a network's name with its project's, which changes with the checkout's folder.
    extent.update(f"network {str(name).rpartition('_')[2]}" for name in _as_list(details.get("networks")))
    parts = [part for part in _as_list(details.get("parts")) if isinstance(part, Mapping)]
    extent.update(
        {f"{part.get('role')} {part.get('name')}" for part in parts if part.get("role") != "secret"}
    )
    # A secret is named by its place among the flags, so only their number tells.
    extent["secrets"] = len({str(part.get("name")) for part in parts if part.get("role") == "secret"})
    if isinstance(number := details.get("count"), int):
        extent["count"] = number
    return extent


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    return [value] if value else []
