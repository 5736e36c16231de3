"""A conversation and a checkpoint make a Prompt."""

from playground.prompt.media import Attachment
from playground.prompt.prompt import Author, Field, Prompt
from playground.prompt.render import render

__all__ = ["Attachment", "Author", "Field", "Prompt", "render"]
