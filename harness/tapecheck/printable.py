"""A subject's words as text that neither a terminal nor a file format will act on."""


def printable(text: str) -> str:
    """One line, with a space for each control character."""
    return "".join(character if character.isprintable() else " " for character in text)
