"""A lesson runs as a notebook and as a script. A script names its pictures, and opens no window."""

import math
import numbers
import sys
from typing import Any

import numpy as np

from simt.kernels.ladder import measured


def _in_notebook() -> bool:
    return "ipykernel" in sys.modules


def say(text: str) -> None:
    """Show Markdown. The lessons use it for sentences with numbers from the run."""
    if _in_notebook():
        from IPython.display import Markdown

        show(Markdown(text))
    else:
        print(text if "```" in text else text.replace("*" * 2, ""))


def show(thing: Any) -> None:
    """Show a figure, a stepper, a profile or plain text."""
    if isinstance(thing, str):
        print(thing)
    elif _in_notebook():
        from IPython.display import display

        display(thing)
    elif type(thing).__module__.startswith("simt.viz"):
        print(f"[In a notebook you would see {_caption(thing)}]")
    else:
        print(thing)


def _caption(picture: Any) -> str:
    if hasattr(picture, "get_suptitle"):
        return f"a figure: {' '.join(picture.get_suptitle().split())}"
    return f"the stepper: {picture.title}" if hasattr(picture, "html") else "an animation"


def announce(text: str, colour: str) -> None:
    """Show Markdown that stands out from the lesson, by a bar of this colour in a notebook."""
    if _in_notebook():
        style = f"border-left: 5px solid {colour}; padding-left: 1em; margin: 0.6em 0"
        say(f'<div style="{style}">\n\n{text}\n\n</div>')
    else:
        say(f"> {text}")


def tuck_away(label: str, text: str) -> None:
    """Show Markdown that a notebook's reader has to click on to see."""
    if _in_notebook():
        say(f'<details><summary style="cursor:pointer">{label}</summary>\n\n{text}\n\n</details>')
    else:
        say(f"{label}: {text}")


def reveal(guess: Any, actual: Any, what: str) -> None:
    """Set a prediction beside what happened. A number is right if it is within 5%.

    >>> reveal(4, 32, "Sectors")
    Sectors: 32. You predicted 4; read on for the reason.
    """
    if isinstance(actual, np.ndarray | np.generic):
        actual = actual.tolist()
    answer = f"{what}: **{f'{actual:.3g}' if isinstance(actual, float) else actual}**."
    if guess is ...:
        say(f"{answer} (To predict, replace the `...` before you run the cell.)")
    elif _agree(guess, actual):
        say(f"{answer} Just as you predicted.")
    else:
        say(f"{answer} You predicted {guess}; read on for the reason.")


def climb(lower: str, upper: str) -> None:
    """Say how fast two rungs of the ladder were when they were timed on a GPU."""
    record = measured()
    before, after = record["speeds"][lower], record["speeds"][upper]
    say(
        f"Measured on an {record['card']}, with M = N = K = {record['size']:,}: the rung *{lower}* "
        f"does {before:.3g} trillion operations a second, and *{upper}* does {after:.3g}. That is "
        f"**{after / before:.3g} times** the speed."
    )


def _agree(guess: Any, actual: Any) -> bool:
    if isinstance(actual, float) and isinstance(guess, numbers.Real):
        return math.isclose(guess, actual, rel_tol=0.05)
    if isinstance(guess, tuple | list) and isinstance(actual, tuple | list):
        return len(guess) == len(actual) and all(map(_agree, guess, actual, strict=True))
    return str(guess).strip() == str(actual) or np.array_equal(guess, actual)
