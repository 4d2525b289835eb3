"""Writes the CUDA source of a call: the functions of a custom op, from the call's terms.

A value is a list of C++ expressions, one for each number in it. The compiler keeps them all in registers.
"""

import functools
from pathlib import Path
from typing import Any, NamedTuple

from .. import CustomOp
from ._built_in import meaning_of
from ._records import leaves
from ._seam import Cache, generated_op
from ._terms import Constant, Count, Function, Mapped, Memory, Permuted, Term, Zipped
from .op import OpKind

_C_TYPES = {
    "bool": "bool",
    "int8": "signed char",
    "int16": "short",
    "int32": "int",
    "int64": "long long",
    "uint8": "unsigned char",
    "uint16": "unsigned short",
    "uint32": "unsigned",
    "uint64": "unsigned long long",
    "float16": "numbers::Half",
    "bfloat16": "numbers::BFloat",
    "float32": "float",
    "float64": "double",
    "complex64": "numbers::Complex<float>",
    "complex128": "numbers::Complex<double>",
}

Value = list[str]


class Program(NamedTuple):
    """All that the source depends on."""

    items: Term
    results: Term
    bounds: tuple[Term, Term] | None
    op: Function | OpKind
    values: Any  # the type of h_init, to which each item is converted
    working: Any  # the type in which the kernel holds them


def sole_array(term: Term) -> Memory | None:
    """The one array that `term` reads in step with its positions, if so. The kernel loads that itself."""
    while isinstance(term, Mapped):
        term = term.inner
    return term if isinstance(term, Memory) else None


class _Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.declarations: dict[str, str] = {}
        self.pieces: dict[bytes, None] = {}
        self._depth = 0  # The blocks that are open.
        self._may_substitute = False

    def begin(self, signature: str, may_substitute: bool = False) -> None:
        """If the function `may_substitute`, it reads the first value in place of one at a bad index."""
        self._may_substitute = may_substitute
        self.open(f"__device__ void {signature}")
        self.lines.append("const char *context = (const char *)streampol_custom_context();")

    def open(self, head: str) -> None:
        self.lines.append(f"{head} {{")
        self._depth += 1

    def close(self, depth: int = 0) -> None:
        self.lines += ["}"] * (self._depth - depth)
        self._depth = depth

    def let(self, expression: str) -> str:
        self.lines.append(f"const auto v{len(self.lines)} = {expression};")
        return f"v{len(self.lines) - 1}"

    def load(self, pointer: str, stored: Any) -> Value:
        return [
            self.let(
                f"numbers::unaligned<{_C_TYPES[leaf.name]}>((const char *){pointer} + {at})"
                if (at | stored.itemsize) % leaf.alignment
                else f"*(const {_C_TYPES[leaf.name]} *)((const char *){pointer} + {at})"
            )
            for at, leaf in leaves(stored)
        ]

    def store(self, pointer: str, stored: Any, value: Value) -> None:
        for (at, leaf), number in zip(leaves(stored), value, strict=True):
            if (at | stored.itemsize) % leaf.alignment:
                self.lines.append(f"memcpy((char *){pointer} + {at}, &{number}, {leaf.itemsize});")
            else:
                self.lines.append(f"*({_C_TYPES[leaf.name]} *)((char *){pointer} + {at}) = {number};")

    def convert(self, value: Value, source: Any, target: Any) -> Value:
        """A struct becomes another by the order of its fields."""
        if source == target:
            return value
        check_conversion(source, target)
        types = [_C_TYPES[leaf.name] for _, leaf in leaves(target)]
        return [
            self.let(f"numbers::cast<{kind}>({number})") for kind, number in zip(types, value, strict=True)
        ]

    def apply(self, function: Function | OpKind, arguments: list[Value], dtype: Any, result: Any) -> Value:
        if function is OpKind.IDENTITY and len(arguments) == 1:
            return self.convert(arguments[0], dtype, result)
        if isinstance(function, OpKind):
            operands = [f"numbers::widen({number})" for (number,) in arguments] if not dtype.names else []
            expression = meaning_of(function, dtype, len(arguments)).expression.format(*operands)
            return self.convert(
                [self.let(f"numbers::cast<{_C_TYPES[dtype.name]}>({expression})")], dtype, result
            )
        rooms = [f"room{len(self.lines)}_{i}" for i in range(len(arguments) + 1)]
        for room, kind in zip(rooms, [function.takes] * len(arguments) + [function.gives], strict=True):
            self.lines.append(f"alignas(16) char {room}[{kind.itemsize}] = {{}};")
        for room, argument in zip(rooms, arguments, strict=False):
            self.store(room, function.takes, self.convert(argument, dtype, function.takes))
        pointers = (
            rooms if function.state_at is None else [f"(void *)(context + {function.state_at})", *rooms]
        )
        parameters = ", ".join(["void *"] * len(pointers))
        self.declarations[function.name] = (
            f'extern "C" __device__ {function.returns} {function.name}({parameters});'
        )
        self.pieces |= dict.fromkeys(function.pieces)
        self.lines.append(f"::{function.name}({', '.join(pointers)});")
        return self.convert(self.load(rooms[-1], function.gives), function.gives, result)

    def along(self, at: int, position: str) -> str:
        line = f"((const long long *)(context + {at}))"
        return self.let(f"{line}[0] + {line}[1] * (long long){position}")

    def address(self, term: Memory, position: str) -> str:
        # Told that it is global, the compiler moves a load ahead of the notes of bad indices.
        return self.let(f"__cvta_global_to_generic({self.along(term.at, position)})")

    def index(self, term: Permuted, position: str) -> str:
        """An index that is inside the values. What follows may be in a block that a bad one skips."""
        index = self.let(f"(long long){self.read(term.indices, position)[0]}")
        is_inside = f"streampol_custom_check_index({index}, *(const long long *)(context + {term.at}))"
        if self._may_substitute and term.has_values:  # With no branch, the loads of a batch overlap.
            return self.let(f"{is_inside} ? {index} : 0")
        self.open(f"if ({is_inside})")
        return index

    def read(self, term: Term, position: str | None) -> Value:
        """With no position, the sole array's item is at `item`."""
        if isinstance(term, Mapped):
            return self.apply(term.function, [self.read(term.inner, position)], term.inner.dtype, term.dtype)
        if isinstance(term, Memory):
            return self.load("item" if position is None else self.address(term, position), term.stored)
        assert position is not None
        if isinstance(term, Constant):
            return self.load(f"(context + {term.at})", term.dtype)
        if isinstance(term, Count):
            steps = self.let(f"numbers::cast<{_C_TYPES[term.dtype.name]}>({self.along(term.at, position)})")
            return self.apply(OpKind.PLUS, [self.read(term.start, position), [steps]], term.dtype, term.dtype)
        if isinstance(term, Zipped):
            return [number for part in term.parts for number in self.read(part, position)]
        assert isinstance(term, Permuted)
        return self.read(term.values, self.index(term, position))

    def write(self, term: Term, position: str, value: Value, dtype: Any) -> None:
        value = self.convert(value, dtype, term.dtype)
        if isinstance(term, Memory):
            self.store(self.address(term, position), term.stored, value)
        elif isinstance(term, Mapped):
            mapped = self.apply(term.function, [value], term.dtype, term.inner.dtype)
            self.write(term.inner, position, mapped, term.inner.dtype)
        elif isinstance(term, Zipped):
            numbers = iter(value)
            for part in term.parts:
                self.write(part, position, [next(numbers) for _ in leaves(part.dtype)], part.dtype)
        elif isinstance(term, Permuted):
            depth = self._depth
            self.write(term.values, self.index(term, position), value, term.dtype)
            self.close(depth)

    def spoil(self, term: Term, position: str) -> None:
        """Writes straight to the arrays: a cast or a transform could make a NaN look like a result."""
        if isinstance(term, Memory):
            value = [self.let(_spoiled(leaf)) for _, leaf in leaves(term.stored)]
            self.store(self.address(term, position), term.stored, value)
        elif isinstance(term, Mapped):
            self.spoil(term.inner, position)
        elif isinstance(term, Zipped):
            for part in term.parts:
                self.spoil(part, position)
        elif isinstance(term, Permuted):
            depth = self._depth
            self.spoil(term.values, self.index(term, position))
            self.close(depth)


def _spoiled(number: Any) -> str:
    """What the library's own kernels write for a result of this type, after a bad offset."""
    kind = _C_TYPES[number.name]
    if number.kind == "c":
        return f"{kind}{{NAN, NAN}}"
    values = {"b": "false", "i": f"1ULL << {8 * number.itemsize - 1}", "u": "~0ULL"}
    return f"numbers::cast<{kind}>({values.get(number.kind, 'NAN')})"


def check_conversion(source: Any, target: Any) -> None:
    """Refuses what no cast could do."""
    pairs = [[leaf for _, leaf in leaves(dtype)] for dtype in (source, target)]
    if len(pairs[0]) != len(pairs[1]) or any(a.kind == "c" != b.kind for a, b in zip(*pairs, strict=True)):
        raise TypeError(f"a value of {source} cannot become one of {target}")


@functools.cache
def _prelude() -> str:
    return Path(__file__).with_name("_prelude.cuh").read_text("utf-8")


def _make_op(program: Program) -> CustomOp:
    writer = _Writer()
    values, working = program.values, program.working
    has_array = sole_array(program.items) is not None
    writer.begin(
        f"read_item({'const void *item' if has_array else 'long long at'}, void *value)", may_substitute=True
    )
    item = writer.convert(
        writer.read(program.items, None if has_array else "at"), program.items.dtype, values
    )
    writer.store("value", working, writer.convert(item, values, working))
    writer.close()

    writer.begin("join_values(const void *a, const void *b, void *value)")
    operands = [writer.load("a", working), writer.load("b", working)]
    writer.store("value", working, writer.apply(program.op, operands, working, working))
    writer.close()

    writer.begin("write_result(long long at, const void *value)")
    writer.open("if (streampol_custom_is_spoiled())")
    writer.spoil(program.results, "at")
    writer.lines.append("return;")
    writer.close(1)
    writer.write(
        program.results, "at", writer.convert(writer.load("value", working), working, values), values
    )
    writer.close()

    names = {
        "transform" if has_array else "load": "read_item",
        "combine": "join_values",
        "store": "write_result",
    }
    if program.bounds:
        names["bounds"] = "find_rows"
        writer.begin("find_rows(long long at, long long *begin, long long *end)")
        for pointer, term in zip(("begin", "end"), program.bounds, strict=True):
            writer.lines.append(f"*{pointer} = (long long){writer.read(term, 'at')[0]};")
        writer.close()
    source = "\n".join(
        [_prelude(), *writer.declarations.values(), "namespace generated {", *writer.lines, "}"]
    )
    return generated_op(
        source, {role: f"generated::{name}" for role, name in names.items()}, list(writer.pieces)
    )


custom_ops = Cache(_make_op, 256)
