"""The code of every conversion. docs/files.md says what each means, and a test holds the two equal."""

from typing import Literal

# fmt: off
# What was changed, with nothing lost
Change = Literal[
    "role-spelling", "key-spelling", "string-arguments", "messages-string", "tools-string", "switch-as-text",
    "flat-call", "function-call", "flat-tool", "functions-key", "schema-key", "single-message", "not-a-list",
    "content-not-a-list", "tools-not-a-list", "no-content", "content-not-text", "part-type", "openai-media",
    "result-as-data", "thought-list", "two-thoughts", "repeated-key", "system-key", "messages-key", "nested-switch",
    "guessed-switch",
    "prompt-completion", "typed-placeholder", "clip-split", "untemplated-pair",
]
Code = Literal[
    Change,
    # How the input was read
    "taken-for", "plain-text", "other-kind", "more-rows", "encoding", "line-endings", "escaped-string",
    "surrounding-text", "not-evaluated", "unfinished-stream", "mixed-replies", "unpaired-response", "finish-reason",
    "off-spec", "logged-failure", "no-response",
    # What was left out
    "unused-field", "ignored-switch", "tool-left-out", "part-left-out", "broken-arguments", "credential-dropped",
    "transport-dropped", "url-not-fetched", "path-not-read", "server-default", "reworded", "sound-left-out",
    "text-list", "thought-key",
    # Training rows
    "columns", "media-count", "file-not-found", "unknown-type", "trained-padding",
    # Turning a raw prompt into a conversation
    "no-turns", "outside-turn", "unfinished-turn", "malformed", "media-lost", "other-format", "renders-differently",
    "cannot-render",
]
# fmt: on
