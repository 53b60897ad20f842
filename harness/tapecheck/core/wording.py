"""Small phrases that every output spells alike."""


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def cut(words: str, length: int) -> str:
    return words if len(words) <= length else words[:length] + "…"


def printable(text: str) -> str:
    """One line that neither a terminal nor a file format will act on."""
    return "".join(character if character.isprintable() else " " for character in text)
