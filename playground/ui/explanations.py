"""The sentence that says why a token is in the prompt."""

from playground import syntax
from playground.conversation import Conversation
from playground.prompt import Author, Prompt
from playground.ui import tokens


def explain(prompt: Prompt, position: int) -> str:
    """What the token at `position` is part of, who wrote it and why."""
    token = int(prompt.ids[position])
    text, kind = tokens.label(prompt.checkpoint, token)
    facts = [syntax.Part(prompt.parts[position]).name.lower()]
    if isinstance(prompt.document, Conversation) and (index := prompt.messages[position]) >= 0:
        role = prompt.document.messages[index].role
        facts.append(f"message {index + 1} ({'model' if role == 'assistant' else role})")
    sentence = " · ".join([*facts, _cause(prompt, position, text, kind)])
    if kind == "bytes":
        character = prompt.text[prompt.starts[position] :][:1]
        whole = f"“{character}”" if character.strip("\ufffd") else "a character"
        return f"{sentence} It stands for raw bytes of {whole}, for which the vocabulary has no whole token."
    return f"{sentence} {syntax.CONTROLS[text].meaning}" if kind != "text" and text in syntax.CONTROLS else sentence


def _cause(prompt: Prompt, position: int, text: str, kind: str) -> str:
    document, author = prompt.document, Author(prompt.authors[position])
    for each in prompt.attachments:
        if each.start <= position < each.start + each.count:
            return (
                f"soft token {position - each.start + 1} of {each.count} for {each.media.name or 'the ' + each.kind}."
            )
    if not isinstance(document, Conversation):
        return "part of the raw prompt."
    if author is Author.UNKNOWN:
        return "this template rewrites text, so who wrote it is unknown."
    if position in prompt.typed:
        return "typed into the text, where it became the real control token."
    if author is Author.MODEL:  # A person may have typed or edited it.
        return "given to the model as its own words."
    if author is not Author.TEMPLATE:
        return f"written by the {author.name.lower()}."
    return f"written by the template{_reason(prompt, document, position, text)}."


def _reason(prompt: Prompt, conversation: Conversation, position: int, text: str) -> str:
    if text == syntax.THINK:
        return " because Think is on"
    node = next(node for node in prompt.stream.nodes if node.end > prompt.starts[position])
    match node:
        case syntax.ThoughtNode(text="", closed=True):
            return (
                " as an empty thought, because Think is off. The large models may think unasked, "
                "and a channel that is already closed sends them straight to the answer"
            )
        case syntax.ThoughtNode(closed=False):
            return " because Think is on and a result has just come in, so the reply starts inside a thought"
        case syntax.ThoughtNode():
            return " to replay a thought that the model still needs"
        case syntax.DeclarationNode(name=name):
            return f" to declare {name}"
        case syntax.CallNode(name=name):
            return f" to replay the call to {name}"
        case syntax.ResultNode(name=name):
            return f" to pass on the result of {name}"
        case syntax.HandOverNode():
            return " because a call still waits for its result"
        case syntax.TurnOpenNode(role="model") if conversation.asks_for_reply and prompt.messages[position] < 0:
            return " to open the model's turn, so that what it writes next is a reply"
        case syntax.TurnOpenNode(role="system") if prompt.messages[position] < 0:
            return " because Think or a tool needs a system turn"
        case syntax.TurnOpenNode(role=role) | syntax.TurnCloseNode(role=role):
            return f" to {'open' if isinstance(node, syntax.TurnOpenNode) else 'close'} a {role} turn"
    return ""
