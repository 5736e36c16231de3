"""The one error whose message is written for the user."""


class PlaygroundError(Exception):
    """Something that the user can put right. The message names the cause and, where there is one, the remedy."""
