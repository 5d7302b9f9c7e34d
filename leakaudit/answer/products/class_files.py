"""Java class files as data: the package, the source file, and each method's instructions with their lines."""

import functools
import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

CLASS = b"\xca\xfe\xba\xbe"
_UTF8, _INTEGER, _LONG, _DOUBLE, _STRING = 1, 3, 5, 6, 8
# The size of each other kind of entry in the constant pool, by its tag.
_SIZES = {
    tag: size
    for size, tags in ((2, (7, 8, 16, 19, 20)), (3, (15,)), (4, (3, 4, 9, 10, 11, 12, 17, 18)), (8, (5, 6)))
    for tag in tags
}
# The size of an instruction's operands, by its opcode.
_OPERANDS = {
    opcode: size
    for size, opcodes in (
        (1, (16, 18, *range(21, 26), *range(54, 59), 169, 188)),
        (2, (17, 19, 20, 132, *range(153, 169), *range(178, 185), 187, 189, 192, 193, 198, 199)),
        (3, (197,)),
        (4, (185, 186, 200, 201)),
    )
    for opcode in opcodes
}
INCREMENT, _TABLE_SWITCH, _LOOKUP_SWITCH, _WIDE = 132, 170, 171, 196
FIELDS, CALLS = range(178, 182), range(182, 186)
TYPE_USES = (187, 193)  # new, instanceof
_LONGEST_DESCRIPTOR = 2000
_LOADS = (18, 19, 20)  # from the constant pool

# The modifiers that are never implied, by their flags.
MODIFIERS = {"private": 0x02, "protected": 0x04, "synchronized": 0x20, "volatile": 0x40, "transient": 0x80}
_OF_METHODS, _SYNTHETIC = 0x3F, 0x1000  # a method's further flags mean other things
_PRIMITIVES = {"J": "long", "Z": "boolean"} | {
    name[0].upper(): name for name in ("byte", "char", "double", "float", "int", "short", "void")
}
_TYPE = re.compile(r"(\[*)(?:L([^;]*);|([A-Z]))")


class Declaration(NamedTuple):
    method: str  # that of a local variable
    name: str  # a method's ends in ()
    types: tuple[str, ...]  # without packages and type arguments. A method has its parameters' and its own.
    is_generic: bool
    modifiers: frozenset[str] = frozenset()


class Instruction(NamedTuple):
    line: int  # 0 without debug data
    opcode: int
    value: int | str | None  # the number or string that it loads or adds, or what it names
    variable: str = ""  # the local variable that it reads, if there is debug data
    parameters: int | None = None  # how many the method that it calls has


@dataclass
class ClassFile:
    package: str
    name: str  # as `Outer$Inner`
    source_file: str  # empty without debug data
    methods: list[tuple[str, list[Instruction]]]
    constants: dict[str, int | str | None] = field(default_factory=dict)  # by the names of their fields
    declarations: list[Declaration] = field(default_factory=list)


def read_class(data: bytes) -> ClassFile | None:
    """Return None for what is no class file, or a damaged one."""
    try:
        return _Reader(data).read() if data.startswith(CLASS) else None
    except (LookupError, struct.error):
        return None


class _Cursor:
    def __init__(self, data: bytes, position: int = 0) -> None:
        self._data = data
        self._position = position

    def take(self, size: int) -> bytes:
        self._position += size
        if self._position > len(self._data):
            raise IndexError("cut short")
        return self._data[self._position - size : self._position]

    def number(self, size: int = 2) -> int:
        return int.from_bytes(self.take(size))


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._file = _Cursor(data, 8)
        self._pool: dict[int, tuple[int, bytes]] = {}  # each entry's tag and bytes
        self._declarations: list[Declaration] = []

    def read(self) -> ClassFile:
        file = self._file
        index, count = 1, file.number()
        while index < count:
            tag = file.number(1)
            self._pool[index] = tag, file.take(file.number() if tag == _UTF8 else _SIZES[tag])
            index += 2 if tag in (_LONG, _DOUBLE) else 1
        file.take(2)
        package, _, name = self._text(self._pool[file.number()][1]).rpartition("/")
        file.take(2)
        file.take(2 * file.number())
        fields = {name: own["ConstantValue"] for name, own in self._members() if "ConstantValue" in own}
        constants = {name: self._constant(index) for name, index in fields.items()}
        methods = [(name, self._code(name, own["Code"])) for name, own in self._members() if "Code" in own]
        source = dict(self._attributes(file)).get("SourceFile")
        return ClassFile(
            package.replace("/", "."),
            name,
            self._text(source) if source else "",
            methods,
            constants,
            self._declarations,
        )

    def _text(self, index: bytes, most: int = 500) -> str:
        return self._pool[int.from_bytes(index[:2])][1][:most].decode(errors="replace")

    def _members(self) -> Iterator[tuple[str, dict[str, bytes]]]:
        for _ in range(self._file.number()):
            flags, name, descriptor = (
                self._file.number(),
                self._text(self._file.take(2)),
                self._text(self._file.take(2)),
            )
            attributes = dict(self._attributes(self._file))
            if not flags & _SYNTHETIC:
                own, flags = (f"{name}()", flags & _OF_METHODS) if "(" in descriptor else (name, flags)
                modifiers = frozenset(word for word, flag in MODIFIERS.items() if flags & flag)
                self._declarations.append(
                    Declaration("", own, _types(descriptor), "Signature" in attributes, modifiers)
                )
            yield name, attributes

    def _attributes(self, cursor: _Cursor) -> Iterator[tuple[str, bytes]]:
        for _ in range(cursor.number()):
            yield self._text(cursor.take(2)), cursor.take(cursor.number(4))

    def _code(self, method: str, attribute: bytes) -> list[Instruction]:
        cursor = _Cursor(attribute, 4)
        code = cursor.take(cursor.number(4))
        cursor.take(8 * cursor.number())
        variables: dict[int, list[tuple[range, str]]] = {}  # by slot
        tables: dict[str, bytes] = defaultdict(bytes)
        for name, table in self._attributes(cursor):
            tables[name] += table[2:]
        lines = dict(struct.iter_unpack(">HH", tables["LineNumberTable"]))
        generic = set(struct.iter_unpack(">H6xH", tables["LocalVariableTypeTable"]))
        for start, length, index, kind, slot in struct.iter_unpack(">HH2s2sH", tables["LocalVariableTable"]):
            name, types = self._text(index), _types(self._text(kind))
            variables.setdefault(slot, []).append((range(start, start + length), name))
            self._declarations.append(Declaration(method, name, types, (start, slot) in generic))
        instructions = []
        at = line = 0
        while at < len(code):
            line, opcode, size = lines.get(at, line), code[at], _operands_size(code, at)
            operands = code[at + 1 : at + 1 + size]
            scopes = variables.get(_slot_read(opcode, operands), [])[:100]
            variable = next((name for scope, name in scopes if at in scope), "")
            parameters = _parameters(self._member(operands)[1]) if opcode in CALLS else None
            instructions.append(
                Instruction(line, opcode, self._value(opcode, operands), variable, parameters)
            )
            at += 1 + size
        return instructions

    def _value(self, opcode: int, operands: bytes) -> int | str | None:
        if 2 <= opcode <= 10:  # iconst_m1 to iconst_5, lconst_0 and lconst_1
            return opcode - (3 if opcode <= 8 else 9)
        if opcode in (16, 17, INCREMENT):
            return int.from_bytes(operands[1:] if opcode == INCREMENT else operands, signed=True)
        if opcode in _LOADS:
            return self._constant(operands)
        if opcode in TYPE_USES:
            return self._text(self._pool[int.from_bytes(operands)][1])
        if opcode in CALLS or opcode in FIELDS:
            return self._member(operands)[0]
        return None

    def _member(self, operands: bytes) -> tuple[str, str]:
        """Return the name and the descriptor of the field or method that an instruction uses."""
        reference = self._pool[int.from_bytes(operands[:2])][1]
        name_and_type = self._pool[int.from_bytes(reference[2:])][1]
        return self._text(name_and_type), self._text(name_and_type[2:], _LONGEST_DESCRIPTOR)

    def _constant(self, index: bytes) -> int | str | None:
        tag, constant = self._pool[int.from_bytes(index)]
        if tag == _STRING:
            return self._text(constant)
        return int.from_bytes(constant, signed=True) if tag in (_INTEGER, _LONG) else None


def _types(descriptor: str) -> tuple[str, ...]:
    return tuple(
        (_PRIMITIVES.get(letter) or re.split(r"[/$]", name)[-1]) + "[]" * len(dimensions)
        for dimensions, name, letter in _TYPE.findall(descriptor)
    )


@functools.lru_cache(maxsize=1024)
def _parameters(descriptor: str) -> int | None:
    """Return None where a call may have any number of arguments, since the last parameter is an array."""
    listed, is_whole, _ = descriptor.partition(")")
    types = _types(listed)
    return len(types) if is_whole and not (types and types[-1].endswith("[]")) else None


def _slot_read(opcode: int, operands: bytes) -> int:
    if 21 <= opcode <= 25 or opcode == INCREMENT:
        return operands[0]
    return (opcode - 26) % 4 if 26 <= opcode <= 45 else -1


def _operands_size(code: bytes, at: int) -> int:
    opcode = code[at]
    if opcode == _WIDE:
        return 5 if code[at + 1] == INCREMENT else 3
    if opcode not in (_TABLE_SWITCH, _LOOKUP_SWITCH):
        return _OPERANDS.get(opcode, 0)
    padding = 3 - at % 4
    if opcode == _LOOKUP_SWITCH:
        return padding + 8 + 8 * int(struct.unpack_from(">4xI", code, at + 1 + padding)[0])
    low, high = struct.unpack_from(">4xii", code, at + 1 + padding)
    return padding + 12 + 4 * max(0, int(high - low + 1))
