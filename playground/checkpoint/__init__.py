"""A model's tokenizer, template and abilities."""

from playground.checkpoint.hub import DEFAULT_MODEL, LISTED_MODELS, POCKET
from playground.checkpoint.jinja import TemplateError
from playground.checkpoint.loading import load
from playground.checkpoint.model import TOY_NOTICE, Checkpoint
from playground.checkpoint.template import Template
from playground.checkpoint.vocabulary import Vocabulary

__all__ = [
    "DEFAULT_MODEL",
    "LISTED_MODELS",
    "POCKET",
    "TOY_NOTICE",
    "Checkpoint",
    "Template",
    "TemplateError",
    "Vocabulary",
    "load",
]
