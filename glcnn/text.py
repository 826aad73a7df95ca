"""Users' text, made safe to show."""


def printable(text: object) -> str:
    """One line in which names from files and models cannot act as escape codes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))
