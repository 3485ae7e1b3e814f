"""How an intrinsic is declared, and how it emits PTX."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from llvmlite import ir as llvm
from numba.cuda import cgutils, extending, types

Value = Any  # an LLVM value
Type = Any  # a Numba type

i16, i32, i64 = map(llvm.IntType, (16, 32, 64))
_REGISTER_CLASS = {"i16": "h", "i32": "r", "i64": "l", "float": "f", "double": "d"}


@dataclass
class Call:
    """The call being compiled: where its code goes, and its Numba types."""

    context: Any
    builder: Any
    types: tuple[Type, ...]
    result: Type

    def ptx(self, instruction: str, *operands: Value, result: Any = None) -> Value:
        """Emit one instruction that depends on nothing but its operands."""
        result = result or self.context.get_value_type(self.result)
        kinds = [result, *(operand.type for operand in operands)]
        places = ", ".join(f"${place}" for place in range(len(kinds)))
        classes = "=" + ",".join(_REGISTER_CLASS[str(kind)] for kind in kinds)
        code = llvm.InlineAsm(
            llvm.FunctionType(result, kinds[1:]), f"{instruction} {places};", classes
        )
        return self.builder.call(code, operands, attrs=("readnone", "nounwind"))

    def volatile(self, template: str, results: list[Any], *operands: Value) -> Value:
        """Emit PTX that must stay where it is. The template counts results, then operands."""
        classes = [f"={_REGISTER_CLASS[str(kind)]}" for kind in results]
        classes += [_REGISTER_CLASS[str(x.type)] for x in operands]
        result = llvm.LiteralStructType(results) if results else llvm.VoidType()
        type = llvm.FunctionType(result, [operand.type for operand in operands])
        code = llvm.InlineAsm(type, template, ",".join([*classes, "~{memory}"]), side_effect=True)
        outcome = self.builder.call(code, operands, attrs=("convergent", "nounwind"))
        values = cgutils.unpack_tuple(self.builder, outcome, len(results))
        return cgutils.pack_array(self.builder, values) if results else None

    def compare(self, relation: str, a: Value, b: Value) -> Value:
        """Compare two numbers of the result's type."""
        if isinstance(self.result, types.Float):
            return self.builder.fcmp_ordered(relation, a, b)
        signed = self.result.signed
        return (self.builder.icmp_signed if signed else self.builder.icmp_unsigned)(relation, a, b)


def returns(result: Callable[..., Type]) -> Callable[[Callable[..., Value]], Any]:
    """Declare an intrinsic whose type is `result` of its arguments' types, unless that is None."""

    def declare(emit: Callable[..., Value]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Value:
            return emit(Call(context, builder, signature.args, signature.return_type), *values)

        @functools.wraps(emit)
        def infer(_: Any, *given: Type) -> Any:
            type = result(*given)
            return None if type is None else (type(*given), generate)

        return extending.intrinsic(infer)

    return declare


def first_type(first: Type, *_: Type) -> Type:
    """The first argument's type."""
    return first


def named_type(*given: Type) -> Type:
    """The type that the last argument names."""
    return given[-1].instance_type


def suffix(type: Type) -> str:
    """A type as PTX spells it: f32, s64, u16."""
    letter = "f" if isinstance(type, types.Float) else "s" if type.signed else "u"
    return f"{letter}{type.bitwidth}"


def is_literal(type: Type) -> bool:
    """Tell whether an argument is an integer written in the source."""
    return isinstance(type, types.IntegerLiteral)
