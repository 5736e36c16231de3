"""A model's reply as a response, a stream or a log recorded it."""

from dataclasses import dataclass, field, replace

from playground import syntax


@dataclass(frozen=True, kw_only=True)
class Usage:
    """The server's own counts of tokens, each None where it gave none."""

    prompt_tokens: int | None = None
    completion_tokens: int | None = None  # With the thought's
    thought_tokens: int | None = None


@dataclass(frozen=True, kw_only=True)
class RecordedReply:
    """What is known of a reply: the model's raw output, or the fields into which a server split it, or both."""

    text: str | None = None  # The raw output, with its control tokens
    ids: list[int] | None = None
    began_in_thought: bool | None = None  # Whether the server's prompt opened a thought for `text`, where that is known
    thought: str | None = None
    content: str = ""  # As the server gave it, so a call or a thought that it failed to parse is still in here
    tool_calls: list[syntax.Call] = field(default_factory=list)
    call_ids: frozenset[str] = field(default=frozenset(), compare=False)  # Those that the server gave to the calls
    # The calls whose arguments cannot be read, which `tool_calls` leaves out
    broken_calls: list[syntax.Problem] = field(default_factory=list)
    finish_reason: str | None = None  # OpenAI's "stop", "length" or "tool_calls", or else the server's own word
    is_streamed: bool = field(default=False, compare=False)
    usage: Usage = Usage()
    error: str | None = None  # What the server said in place of a reply, or about it

    def with_error(self, error: str | None) -> "RecordedReply":
        """A copy with the server's error, if it gave one."""
        return replace(self, error=error) if error else self

    def parsed(self, *, in_thought: bool = False) -> syntax.Reply:
        """The reply as the grammar reads it. `in_thought` says that its prompt ended inside an open thought."""
        if self.text is not None:
            start = syntax.State(role="model", in_thought=in_thought or bool(self.began_in_thought))
            return syntax.read_reply(syntax.split(self.text), start)
        start = syntax.State(role="model", in_thought=in_thought and self.thought is None)
        reply = syntax.read_reply(syntax.split(self.content), start)
        repaired = reply.repaired()
        return replace(self._merged(reply), _repaired=None if repaired is reply else self._merged(repaired))

    def _merged(self, reply: syntax.Reply) -> syntax.Reply:
        """`reply`, which was read from the content, with the thought and the calls that the server had split off."""
        thoughts = [each.strip() for each in (self.thought, reply.thought) if each is not None]
        thought = "\n".join(filter(None, thoughts)) if thoughts else None
        only_in_content = [each for each in reply.tool_calls if each not in self.tool_calls]
        return replace(reply, thought=thought, tool_calls=[*self.tool_calls, *only_in_content])
