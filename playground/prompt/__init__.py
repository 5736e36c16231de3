"""A conversation and a checkpoint make a Prompt."""

from playground.prompt.media import Attachment
from playground.prompt.render import render
from playground.prompt.value import Author, Field, Prompt

__all__ = ["Attachment", "Author", "Field", "Prompt", "render"]
