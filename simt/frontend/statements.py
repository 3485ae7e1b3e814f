"""Statements, and the inlining of whole functions."""

import ast
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from types import FunctionType
from typing import Any

from simt import ir
from simt.errors import CompileError
from simt.frontend import values
from simt.frontend.builder import operand
from simt.frontend.calls import signature_of
from simt.frontend.expressions import OPERATORS, Expressions
from simt.frontend.objects import MAX_UNROLLED
from simt.frontend.paths import Departed, Target
from simt.frontend.scopes import Scopes
from simt.frontend.source import definition_of
from simt.frontend.values import Closure, Frame, NeedsConstant, Value, type_of
from simt.language import promotion
from simt.language.sequences import Range

MAX_INLINING_DEPTH = 40
MAX_COPIES = 32768  # of one loop body, by nested unrolling
_LEFT_EARLY = "left the loop early"  # a hidden variable, which decides whether a loop's `else` runs


@dataclass(frozen=True)
class Context:
    """Where jumps lead from the current statement, and whether it is sure to be reached."""

    on_return: Target | None = None  # None in the kernel itself, whose `return` ends the thread
    on_break: Target | None = None
    on_continue: Target | None = None
    loop: ast.For | ast.While | None = None
    selected: bool = False  # The nearest `if` was decided while compiling...
    conditional: bool = False  # ...and another in this function will be decided at run time.


class Translator(Expressions):
    """Translates one kernel. With `steps`, it also marks each statement for the trace."""

    def __init__(self, frame: Frame, node: ast.stmt | ast.expr, steps: bool) -> None:
        super().__init__(frame, node)
        self.context, self.steps, self.scopes = Context(), steps, Scopes(self.state)
        self.copies = 1  # that the loops being unrolled will make of the current statement

    def inline(
        self, function: FunctionType | Closure, args: tuple[Value, ...], kwargs: Mapping[str, Value]
    ) -> Value:
        if isinstance(function, Closure):
            definition, signature, home = function.definition, function.signature, function.frame
            name, function = getattr(definition, "name", "<lambda>"), home.function
        else:
            definition, signature, home = definition_of(function), signature_of(function), None
            name = function.__qualname__.rpartition("<locals>.")[2]
        frame = Frame(function, name, self.frame, self.location, home)
        if frame.depth > MAX_INLINING_DEPTH:
            raise CompileError(
                f"calls are nested more than {MAX_INLINING_DEPTH} deep, at `{name}`",
                "every call is inlined, so recursion is not supported; use a loop.",
                self.location.stack[0],
            )
        arguments = self._bind_arguments(name, signature, args, kwargs)

        def translate(end: Target) -> Value:
            self.frame, self.node = frame, definition
            result = self.within(Context(end), partial(self.enter, definition, arguments))
            self.frame, self.node = caller
            return result

        caller = self.frame, self.node
        result = self.block(translate)
        frame.finished = not frame.captured
        return self.usable(result, f"the result of `{name}`")

    def _bind_arguments(
        self, name: str, signature: inspect.Signature, args: Any, kwargs: Any
    ) -> dict[str, Value]:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise CompileError(f"{name}({', '.join(signature.parameters)}): {error}") from None
        bound.apply_defaults()
        return {parameter: self.adopt(value) for parameter, value in bound.arguments.items()}

    def enter(
        self, definition: ast.FunctionDef | ast.Lambda, arguments: Mapping[str, Value]
    ) -> Value:
        """Translate a function's body in the current frame."""
        for name, value in arguments.items():
            self.state[self.frame, name] = value
        if isinstance(definition, ast.Lambda):
            return self.visit(definition.body)
        return self.suite(definition.body)

    def within(self, context: Context, translate: Callable[[], Value]) -> Value:
        """Translate something in another context."""
        outer, self.context = self.context, context
        try:
            return translate()
        finally:
            self.context = outer

    def suite(self, statements: list[ast.stmt], **context: Any) -> None:
        """Translate a list of statements, with these changes to the context."""
        if context:
            self.within(replace(self.context, **context), partial(self.suite, statements))
            return
        for statement in statements:
            match statement:
                case ast.Expr(ast.Constant()) | ast.Pass():
                    continue
            if not isinstance(statement, ast.While):  # Its test is a step of each trip.
                self.step(statement)
            self.spend()
            self.visit(statement)

    def step(self, node: ast.stmt) -> None:
        """Mark the start of a statement, with the variables that a debugger would show there."""
        if self.steps and not self.frame.builtin:
            outer, self.node = self.node, node
            self.emit(self.scopes.step(self.location, self.frame))
            self.node = outer

    def visit_Expr(self, node: ast.Expr) -> None:
        if isinstance(node.value, ast.Call):
            self.visit_Call(node.value, discarded=True)
        elif callable(self.visit(node.value)) and isinstance(node.value, ast.Name | ast.Attribute):
            name = ast.unparse(node.value)
            raise CompileError(f"`{name}` is named here, but not called", f"write `{name}()`.")

    def visit_Assign(self, node: ast.Assign) -> None:
        value = self.visit(node.value)
        for target in node.targets:
            self.bind(target, value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.bind(node.target, self.visit(node.value))

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        def updated(old: Value) -> Value:
            name, right = OPERATORS[type(node.op)], self.visit(node.value)
            new = self.method(old, f"__i{name}__", right)
            return self.binary(name, old, right) if new is NotImplemented else new

        match node.target:
            case ast.Attribute(owner, name):
                target = self.visit(owner)
                self.set_attribute(
                    target, name, self.christen(updated(self.attribute(target, name)), name)
                )
            case ast.Subscript(container, index):
                target, key, self.node = self.visit(container), self.visit(index), node.target
                self.required(
                    target, "__setitem__", key, updated(self.required(target, "__getitem__", key))
                )
            case ast.Name():
                guesses, old = len(self.guessed), self.visit(node.target)
                if len(self.guessed) > guesses:
                    raise unassigned(*self.guessed[-1])
                self.bind(node.target, updated(old))

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        if node.decorator_list:
            raise CompileError("a function defined in a kernel cannot be decorated", "remove that.")
        self.state[self.frame, node.name] = self.visit_Lambda(node)

    def visit_Nonlocal(self, node: ast.Nonlocal) -> None:
        if not self.frame.enclosing:
            raise CompileError("closure variables are constants in a kernel", "pass an array.")
        self.frame.nonlocals |= frozenset(node.names)

    def visit_Return(self, node: ast.Return) -> None:
        result = self.visit(node.value) if node.value else None
        if self.context.on_return:
            self.jump(self.context.on_return, result)
        if result is not None:
            raise CompileError("a kernel cannot return a value", "store it in an array argument.")
        self.emit(ir.Exit(self.location))
        raise Departed

    def visit_If(self, node: ast.If) -> None:
        test = self.condition(node.test)
        at_run_time = isinstance(test, ir.Register)
        context = {
            "selected": not at_run_time,
            "conditional": self.context.conditional or at_run_time,
        }
        then, otherwise = (
            partial(self.suite, side, **context) for side in (node.body, node.orelse)
        )
        self.branch(test, then, otherwise, may_select=self.frame.builtin)

    def visit_Assert(self, node: ast.Assert) -> None:
        test = self.condition(node.test)
        if isinstance(test, ir.Register) or not test:
            message = self._text(node.msg) if node.msg else ast.unparse(node.test)
            self._fail_unless(test, f"assertion failed: {message}", selected=True)

    def visit_Raise(self, node: ast.Raise) -> None:
        message = ast.unparse(node)
        match node.exc:
            case ast.Call(kind, [text, *_]):
                prefix = "" if self.frame.library else f"{ast.unparse(kind)}: "
                message = prefix + self._text(text)
        self._fail_unless(False, message, self.context.selected)
        self.emit(ir.Exit(self.location))
        raise Departed

    def _text(self, node: ast.expr) -> str:
        """A message as far as it is known: a field that only run time could fill stays source."""
        if isinstance(node, ast.JoinedStr):
            return "".join(map(self._text, node.values))
        value = self.visit(node.value if isinstance(node, ast.FormattedValue) else node)
        return str(self.visit(node)) if values.is_constant(value) else ast.unparse(node)

    def _fail_unless(self, test: Value, message: str, selected: bool) -> None:
        if not isinstance(test, ir.Register) and selected and not self.context.conditional:
            raise CompileError(message)
        self.check(test, "assertion", message.replace("{", "{{").replace("}", "}}"))

    def visit_Break(self, node: ast.Break) -> None:
        assert self.context.on_break and self.context.loop
        if self.context.loop.orelse:
            self.state[self.frame, _LEFT_EARLY] = True
        self.jump(self.context.on_break)

    def visit_Continue(self, node: ast.Continue) -> None:
        assert self.context.on_continue
        self.jump(self.context.on_continue)

    def visit_While(self, node: ast.While) -> None:
        def trip(end: Target, again: Target) -> None:
            self.step(node)
            self.branch(self.condition(node.test), lambda: None, lambda: self.jump(end))
            self._trip(node, end, again)

        self._with_else(node, lambda: self.loop(ir.Loop(self.location, []), trip))

    def visit_For(self, node: ast.For) -> None:
        sequence = self.sequence(self.visit(node.iter))
        self._with_else(node, lambda: self._for(node, sequence))

    def _with_else(self, node: ast.For | ast.While, translate: Callable[[], None]) -> None:
        key = self.frame, _LEFT_EARLY
        if node.orelse:
            self.state[key] = False
        translate()
        if node.orelse:
            left_early, self.state[key] = self.state[key], False
            self.branch(
                left_early, lambda: None, partial(self.suite, node.orelse, conditional=True)
            )

    def _trip(self, node: ast.For | ast.While, end: Target, again: Target) -> None:
        self.suite(node.body, on_break=end, on_continue=again, loop=node, selected=False)

    def _for(self, node: ast.For, sequence: Value) -> None:
        """Keep a loop rolled, unless it has one trip or its body needs to know which it is."""
        if isinstance(sequence, tuple) or (isinstance(sequence, range) and not sequence[1:]):
            return self._unrolled(node, tuple(sequence))
        counting = isinstance(sequence, range | Range)
        bounds = sequence if counting else Range(0, self.required(sequence, "__len__"), 1)
        before = (
            self.body,
            self.frame,
            self.node,
            self.state.now,
            len(self.jumps),
            len(self.guessed),
        )
        try:
            return self._rolled(node, bounds, None if counting else sequence)
        except NeedsConstant:
            limits = bounds.start, bounds.stop, bounds.step
            if not values.is_constant(limits) or range(*limits)[MAX_UNROLLED:]:
                raise
        self.body, self.frame, self.node, then, jumps, guesses = before
        self.state.roll_back(then)
        del self.jumps[jumps:], self.guessed[guesses:]
        return self._unrolled(node, self.items(sequence))

    def _rolled(self, node: ast.For, bounds: range | Range, sequence: Value) -> None:
        limits = bounds.start, bounds.stop, bounds.step
        variable = ir.Register(promotion.counter(*map(type_of, limits)))
        start, stop, step = (operand(self.cast(limit, variable.type)) for limit in limits)

        def trip(end: Target, again: Target) -> None:
            item = (
                variable if sequence is None else self.required(sequence, "__getitem__", variable)
            )
            self.bind(node.target, item)
            self._trip(node, end, again)

        self.loop(ir.For(self.location, [], variable, start, stop, step), trip)

    def _unrolled(self, node: ast.For, items: tuple[Value, ...]) -> None:
        def trips(end: Target) -> None:
            for item in items:
                self.bind(node.target, item)
                self.block(partial(self._trip, node, end))

        around = self.copies
        if around * len(items) > MAX_COPIES:
            raise CompileError(
                f"unrolling this loop and those around it makes {around * len(items):,} copies of "
                f"its body; the limit is {MAX_COPIES:,}",
                "leave the outer loops rolled.",
            )
        self.copies *= len(items)
        try:
            self.block(trips)
        finally:
            self.copies = around


def unassigned(name: str, location: ir.Location) -> CompileError:
    """The error for a variable that no path has set."""
    hint = "give it a first value, such as `float32(0)`, above this line."
    return CompileError(f"`{name}` is read before anything is assigned to it", hint, location)
