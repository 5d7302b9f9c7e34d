"""Which side of a change a product's strings and symbols show. A stripped program has nothing else."""

import re
from pathlib import PurePosixPath

from leakaudit.answer.product_facts import Mention, Product
from leakaudit.answer.products.change import Change, Place, Side, Verdict
from leakaudit.core.text import count, listing

# Characters of new words that prove the fix: in a product of the touched file, in another of the project,
# and anywhere.
_IN_NAMED, _IN_PROJECT, _ANYWHERE = 20, 28, 80
_COMMENT = re.compile(rb"//.*|#.*|/\*.*?(?:\*/|$)|^\s*\*.*")
_SYMBOL = re.compile(rb'"([^"\\]{6,})"|\b([A-Za-z_]\w{7,})\b')


def by_words(product: Product, change: Change, place: Place, *, is_named: bool) -> Verdict | None:
    """`is_named` says that the product is known to be of some version of the touched file."""
    strings, symbols = change.new_words
    mentions = [
        mention
        for mention in product.mentions
        if mention.word in strings or (mention.word in symbols and _is_symbol(mention, product, change))
        if not change.project_has(mention.word)
    ]
    found = {mention.word for mention in mentions}
    expected = {word for word in strings if change.fixed.is_always_compiled(word)}
    lacking = expected - {mention.word for mention in product.mentions}
    if not found:
        return Verdict(Side.BASE) if is_named and lacking and product.kind != "metadata" else None
    weight = sum(map(len, found))
    if weight < sum(map(len, lacking)):
        return None
    if has_neighbours(mentions, change):
        needed = 12
    elif is_named:
        needed = 12 if change.language == "c" else _IN_NAMED + 12  # the others link their whole library
    elif not any(b" " in word for word in found):
        return None
    elif place.in_project and product.kind != "metadata" and change.language == "c":
        needed = _IN_PROJECT
    else:
        needed = _ANYWHERE if len(change.old_words) > 2 or place.in_system else _ANYWHERE // 2
    return _found(found, len(found | lacking), "new literal") if weight >= needed else None


def has_neighbours(mentions: list[Mention], change: Change) -> bool:
    """Whether the touched file's other strings and symbols stand beside these, as compilers leave them."""
    around = b"\0".join(mention.before + b"\0" + mention.after for mention in mentions)
    near = [word for word in change.old_words if word in around]
    return len(near) >= 2 and sum(map(len, near)) >= 24


def _is_symbol(mention: Mention, product: Product, change: Change) -> bool:
    """Whether a mention is the whole name of the touched file's function, and of no library's."""
    if change.language == "go":
        names = {name for table in product.tables for _, name in table.names}
        return mention.word.decode(errors="replace") in names
    is_mangled = mention.before.endswith(b"%d" % len(mention.word))
    if change.language == "rust":
        path = PurePosixPath(change.path)
        module = path.parent.name if path.stem == "mod" else path.stem
        return (
            is_mangled
            and re.search(
                rb"[\d.]%s[\d.]" % re.escape(module.encode(errors="replace")), mention.before[-120:]
            )
            is not None
        )
    return is_mangled or (
        mention.before.endswith((b"\0", b"\0_")) and mention.after.startswith((b"\0", b"."))
    )


def by_words_in_bytecode(data: bytes, change: Change) -> Verdict | None:
    """Judge bytecode, which keeps every name that its source uses."""
    code = b"\n".join(_COMMENT.sub(b"", line) for line in change.fixed.lines)
    new = {word for text, name in _SYMBOL.findall(code) if (word := text or name) not in change.base.text}
    found = {word for word in new if word in data}
    if not found or 2 * len(found) < len(new):
        return None
    return _found(found, len(new), "new name", tentative=sum(map(len, found)) < _IN_NAMED)


def _found(words: set[bytes], total: int, what: str, *, tentative: bool = False) -> Verdict:
    sample = listing(sorted(word.decode(errors="replace") for word in words), 5)
    how = f"the compiled form of {len(words)} of the {count(total, what)}"
    return Verdict(Side.FIXED, how, sample, (), tentative, len(words) / total, sum(map(len, words)))
