"""Training and evaluation of the pocket model. See docs/pocket-model.md."""
