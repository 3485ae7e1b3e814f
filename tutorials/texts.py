"""The course as it is shipped: its lessons, the exercises as they are set, and their solutions."""

import ast
import re
from functools import cache
from importlib import resources
from importlib.resources.abc import Traversable


def lessons() -> list[Traversable]:
    """The lessons' scripts, in order."""
    scripts = (file for file in resources.files(__package__).iterdir() if file.name[0].isdigit())
    return sorted((x for x in scripts if x.name.endswith(".py")), key=lambda file: file.name)


@cache
def starter(exercise: str) -> ast.FunctionDef:
    """An exercise's function, before the learner has touched it."""
    texts = (script.read_text(encoding="utf-8") for script in lessons())
    lesson = ast.parse(next(text for text in texts if f"\ncheck({exercise})\n" in text))
    return {x.name: x for x in lesson.body if isinstance(x, ast.FunctionDef)}[exercise]


def solutions() -> dict[str, str]:
    """Each exercise's section of solutions.md."""
    text = (resources.files(__package__) / "solutions.md").read_text(encoding="utf-8")
    _, *parts = re.split(r"^## (\w+)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[::2], map(str.strip, parts[1::2]), strict=True))
