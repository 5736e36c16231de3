"""The errors whose messages are written for the user."""


class PlaygroundError(Exception):
    """Something that the user can put right. The message names the cause and, where there is one, the remedy."""


class UnknownModelError(PlaygroundError):
    """A server has no model of the name that was asked for."""


class VocabularyError(PlaygroundError):
    """A server's model has another vocabulary than the checkpoint."""


class LimitError(PlaygroundError):
    """Input that is past one of the limits in `playground.limits`."""
