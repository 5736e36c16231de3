"""The roles of chat JSON, and the other words that people and programs use for them."""

ROLES = ("system", "developer", "user", "assistant", "tool")
SYSTEM_ROLES = ("system", "developer")

_ALIASES = {
    "human": "user",
    **dict.fromkeys(("model", "gpt", "ai", "bot"), "assistant"),
    **dict.fromkeys(("function", "observation", "ipython"), "tool"),
}


def standard_role(written: str) -> str:
    """The chat role that a word stands for: `User` is "user", and `gpt` is "assistant". An unknown word stays."""
    word = written.strip().lower()
    return word if word in ROLES else _ALIASES.get(word, written)


def turn_role(role: str) -> str:
    """The word for a chat role in the header of one of Gemma's turns, where "assistant" is "model"."""
    return "model" if role == "assistant" else role
