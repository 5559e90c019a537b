"""Showing users' text safely."""

import shutil
import textwrap
from unicodedata import category


def wrapped(text: str) -> str:
    """Broken at spaces to fit the terminal. A path stays whole, so that it can be copied."""
    width = shutil.get_terminal_size().columns
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, text.split("\n")))


def printable(text: str) -> str:
    """Escape control characters, so that a name from a user's file cannot drive the terminal."""
    return text if text.isprintable() else "".join(c if _is_harmless(c) else repr(c)[1:-1] for c in text)


def one_line(text: str) -> str:
    """For a name or a line of results, in which even a line end or a tab would mislead."""
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def _is_harmless(character: str) -> bool:
    """Besides the visible ones: line ends, tabs, the joiners that some scripts need, and every space."""
    return character.isprintable() or character in "\n\t\u200c\u200d" or category(character) == "Zs"
