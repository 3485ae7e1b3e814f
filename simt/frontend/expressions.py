"""Expressions, one method for each kind of syntax node."""

import ast
import builtins
import inspect
import operator
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NoReturn

from simt import ir
from simt.errors import CompileError
from simt.frontend import values
from simt.frontend.calls import Calls
from simt.frontend.source import Definition
from simt.frontend.values import UNSET, Closure, Frame, Instance, Value, is_number, type_of
from simt.ir import ops
from simt.ir.types import int64
from simt.language import promotion
from simt.language.intrinsics import dp4a
from simt.language.sequences import unpack
from simt.language.tensor_cores import mma

OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.Pow: "pow",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.MatMult: "matmul",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
}

_UNSUPPORTED = {
    ("Try", "TryStar"): (
        "`try`",
        "a GPU has no exceptions to catch; test the condition with `if`.",
    ),
    ("With",): ("`with`", "call the set-up and clean-up code directly."),
    ("Yield", "YieldFrom"): ("`yield`", "return a tuple, or write the loop where it is used."),
    ("Dict", "DictComp", "Set", "SetComp"): ("a dict or set", "use a tuple or `cuda.local.array`."),
    ("Import", "ImportFrom"): ("`import`", "import outside the kernel."),
    ("ClassDef",): ("a class definition", "define the class outside the kernel."),
    ("Global",): ("`global`", "globals are constants in a kernel; pass an array to write to."),
    ("Match",): ("`match`", "use `if` and `elif`."),
    ("Delete",): ("`del`", "leave it out; registers are reused without it."),
}


class Expressions(Calls):
    """Evaluates expressions to stand-ins, emitting whatever must happen at run time."""

    def visit(self, node: ast.expr | ast.stmt) -> Value:
        """Translate a node. After an error, `self.node` is left on the culprit."""
        outer, self.node = self.node, node
        value = getattr(self, f"visit_{type(node).__name__}", self._refuse)(node)
        self.node = outer
        return value

    def _refuse(self, node: ast.AST) -> NoReturn:
        kind = type(node).__name__
        default = f"`{kind}` syntax", "see docs/language.md for what kernels may contain."
        what, hint = next((v for kinds, v in _UNSUPPORTED.items() if kind in kinds), default)
        raise CompileError(f"{what} is not supported in a kernel", hint)

    def condition(self, node: ast.expr) -> Value:
        """Evaluate a test. Only its truth matters, so `a and b` need not have a common type."""
        if isinstance(node, ast.BoolOp):
            return self._short_circuit(node, node.values, self.condition)
        return self.truth(self.visit(node))

    def bind(self, target: ast.expr, value: Value) -> None:
        """Assign to a name, a field or an element, or unpack into several."""
        outer, self.node = self.node, target
        match target:
            case ast.Name(name):
                self.state[self._home(name), name] = self.christen(value, name)
            case ast.Attribute(owner, name):
                self.set_attribute(self.visit(owner), name, self.christen(value, name))
            case ast.Subscript(container, index):
                self.required(self.visit(container), "__setitem__", self.visit(index), value)
            case ast.Tuple(targets) | ast.List(targets):
                self._unpack(targets, value)
        self.node = outer

    def _unpack(self, targets: list[ast.expr], value: Value) -> None:
        if isinstance(value, ir.View) and not any(isinstance(t, ast.Starred) for t in targets):
            value = self.call(unpack, value, len(targets))
        items = self.items(value)
        for place, target in enumerate(targets):
            if isinstance(target, ast.Starred) and len(items) >= len(targets) - 1:
                end = len(items) - (len(targets) - 1 - place)
                items = (*items[:place], items[place:end], *items[end:])
        if len(items) != len(targets):
            raise CompileError(f"cannot unpack {len(items)} values into {len(targets)} names")
        for target, item in zip(targets, items, strict=True):
            self.bind(target.value if isinstance(target, ast.Starred) else target, item)

    def christen(self, value: Value, name: str) -> Value:
        """Name registers and buffers after the first variable that holds them, for listings."""
        if self.frame.builtin:
            return value
        thing = value.base if isinstance(value, ir.View) else value
        if isinstance(thing, ir.Register | ir.Buffer) and not thing.name:
            thing.name = name
        elif isinstance(value, Instance) and not value.named and name != "self":
            value.named = True
            fields = (self.state.table.get((value, field)) for field in value.names)
            owned = [x.base for x in fields if isinstance(x, ir.View) and x.shape is not None]
            if len(owned) == 1 and isinstance(owned[0], ir.Buffer) and owned[0].name in value.names:
                owned[0].name = name  # `acc` says more than the fragment's `data`.
        return value

    def _home(self, name: str) -> Frame:
        frame = self.frame
        while frame.enclosing and (
            name in frame.nonlocals or (frame is not self.frame and name not in frame.names)
        ):
            frame = frame.enclosing
        return frame

    def visit_Constant(self, node: ast.Constant) -> Value:
        return node.value

    def visit_Name(self, node: ast.Name) -> Value:
        name, frame, function = node.id, self.frame, self.frame.function
        while (value := self.read(frame, name)) is UNSET and frame.enclosing:
            frame = frame.enclosing
        if value is not UNSET:
            return value
        code = function.__code__
        if name in code.co_varnames or name in code.co_cellvars:
            # Perhaps a later line of a loop assigns it. If so, the loop is translated again.
            self.guessed.append((name, self.location))
            return False
        if name in code.co_freevars and function.__closure__:
            return self.adopt(function.__closure__[code.co_freevars.index(name)].cell_contents)
        if (value := function.__globals__.get(name, vars(builtins).get(name, UNSET))) is UNSET:
            in_cuda = name in sys.modules["simt.cuda"].__all__
            hint = f"write `cuda.{name}`." if in_cuda else "define it before the first launch."
            raise CompileError(f"name `{name}` is not defined", hint)
        if type(value).__name__ == "lazy_import":  # Reading it in its own module carries it out.
            value = eval(name, function.__globals__)
        return self.adopt(value)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> Value:
        self.bind(node.target, value := self.visit(node.value))
        return value

    def visit_Attribute(self, node: ast.Attribute) -> Value:
        return self.attribute(self.visit(node.value), node.attr)

    def visit_Subscript(self, node: ast.Subscript) -> Value:
        return self.required(self.visit(node.value), "__getitem__", self.visit(node.slice))

    def visit_Slice(self, node: ast.Slice) -> Value:
        return slice(*(part and self.visit(part) for part in (node.lower, node.upper, node.step)))

    def visit_Tuple(self, node: ast.Tuple) -> Value:
        return self._spread(node.elts)

    def visit_List(self, node: ast.List) -> Value:
        return self.new(list, items=self._spread(node.elts))

    def _spread(self, nodes: list[ast.expr]) -> tuple[Value, ...]:
        items: list[Value] = []
        for node in nodes:
            starred = isinstance(node, ast.Starred)
            items += self.items(self.visit(node.value)) if starred else [self.visit(node)]  # type: ignore[attr-defined]
        return tuple(items)

    def visit_Call(self, node: ast.Call, discarded: bool = False) -> Value:
        function, args = self.visit(node.func), self._spread(node.args)
        if discarded and (function is mma or function is dp4a):
            name = ast.unparse(node.func)
            raise CompileError(
                f"`{name}` returns its sums and changes nothing, and here they are thrown away",
                f"write `c = {name}(a, b, c)`.",
            )
        kwargs: dict[str, Value] = {}
        for keyword in node.keywords:
            value = self.visit(keyword.value)
            kwargs |= {keyword.arg: value} if keyword.arg else value
        return self.call(function, *args, **kwargs)

    def visit_BinOp(self, node: ast.BinOp) -> Value:
        name, left, right = OPERATORS[type(node.op)], self.visit(node.left), self.visit(node.right)
        if values.literal(node) and (name not in ("pow", "lshift") or abs(right) <= 1024):
            with suppress(ArithmeticError):
                return getattr(operator, f"__{name}__")(left, right)
        return self.binary(name, left, right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Value:
        if isinstance(node.op, ast.Not):
            return self.negate(self.condition(node.operand))
        name, value = OPERATORS[type(node.op)], self.visit(node.operand)
        if values.literal(node):
            return getattr(operator, name)(value)
        if not is_number(value):
            return self.required(value, f"__{name}__")
        if type_of(value).kind == "b" and name != "invert":
            value = self.cast(value, int64)
        # Numba computes in the operand's own width, and only then widens.
        value = (
            value if name == "pos" else self.compute(ops.NEG if name == "neg" else ops.NOT, value)
        )
        kind = type_of(value)
        return self.cast(value, promotion.widened(kind)) if kind.kind in "iu" else value

    def visit_BoolOp(self, node: ast.BoolOp) -> Value:
        return self._short_circuit(node, node.values, self.visit)

    def _short_circuit(
        self, node: ast.BoolOp, operands: list[ast.expr], evaluate: Callable[[ast.expr], Value]
    ) -> Value:
        first = evaluate(operands[0])
        if len(operands) == 1:
            return first
        sides = [lambda: self._short_circuit(node, operands[1:], evaluate), lambda: first]
        return self._choose(first, *(sides if isinstance(node.op, ast.And) else sides[::-1]))

    def visit_IfExp(self, node: ast.IfExp) -> Value:
        test = self.condition(node.test)
        return self._choose(test, lambda: self.visit(node.body), lambda: self.visit(node.orelse))

    def _choose(self, test: Value, *sides: Callable[[], Value]) -> Value:
        return self.usable(self.branch(self.truth(test), sides[0], sides[1], True), "this")

    def visit_Compare(self, node: ast.Compare) -> Value:
        def chain(left: Value, place: int) -> Value:
            right = self.visit(node.comparators[place])
            result = self._compare(node.ops[place], left, right)
            if place + 1 == len(node.ops):
                return result
            return self._choose(result, lambda: chain(right, place + 1), lambda: result)

        return chain(self.visit(node.left), 0)

    def _compare(self, op: ast.cmpop, left: Value, right: Value) -> Value:
        match op:
            case ast.IsNot() | ast.NotIn():
                positive = ast.Is() if isinstance(op, ast.IsNot) else ast.In()
                return self.negate(self._compare(positive, left, right))
            case ast.In():
                return self.truth(self.required(right, "__contains__", left))
            case ast.Is() if is_number(left) and is_number(right):
                return type_of(left) is type_of(right) and self.binary("eq", left, right)
            case ast.Is():
                return left is right
        return self.binary(OPERATORS[type(op)], left, right)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> Value:
        return "".join(map(self.visit, node.values))

    def visit_FormattedValue(self, node: ast.FormattedValue) -> Value:
        if not values.is_constant(value := self.visit(node.value)):
            raise CompileError(
                "an f-string can only show values that are known while compiling",
                'pass run-time values to `print` as arguments: `print("x =", x)`.',
            )
        conversion = f"!{chr(node.conversion)}" if node.conversion > 0 else ""
        spec = self.visit(node.format_spec) if node.format_spec else ""
        return f"{{{conversion}:{spec}}}".format(value)

    def visit_GeneratorExp(self, node: ast.GeneratorExp | ast.ListComp) -> Value:
        def produce(clauses: list[ast.comprehension]) -> Iterator[Value]:
            if not clauses:
                yield from self._spread([node.elt])
                return
            for item in self.items(self.visit(clauses[0].iter)):
                self.bind(clauses[0].target, item)
                if all(self.constant(self.condition(t), "a filter") for t in clauses[0].ifs):
                    yield from produce(clauses[1:])

        outer = self.frame
        self.frame = Frame(outer.function, outer.name, outer.caller, outer.call_site, outer)
        items = tuple(produce(node.generators))
        self.frame.finished, self.frame = not self.frame.captured, outer
        return items

    def visit_ListComp(self, node: ast.ListComp) -> Value:
        return self.new(list, items=self.visit_GeneratorExp(node))

    def visit_Lambda(self, node: Definition) -> Value:
        kind, spec = inspect.Parameter, node.args
        positional = [*spec.posonlyargs, *spec.args]
        defaults: list[Any] = [None] * (len(positional) - len(spec.defaults)) + spec.defaults
        groups: list[tuple[Any, Any, Any]] = [
            (kind.POSITIONAL_OR_KEYWORD, positional, defaults),
            (kind.VAR_POSITIONAL, [spec.vararg], [None]),
            (kind.KEYWORD_ONLY, spec.kwonlyargs, spec.kw_defaults),
            (kind.VAR_KEYWORD, [spec.kwarg], [None]),
        ]
        parameters = [
            kind(arg.arg, how, default=self.visit(default) if default else kind.empty)
            for how, args, defaults in groups
            for arg, default in zip(args, defaults, strict=True)
            if arg
        ]
        frame: Frame | None = self.frame
        while frame:
            frame.captured, frame = True, frame.enclosing
        return Closure(node, self.frame, inspect.Signature(parameters))
