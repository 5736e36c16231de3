"""Every kind of finding, with its severity and its fixes. A test holds docs/findings.md equal to this list."""

from enum import StrEnum
from typing import NamedTuple, Self

from playground.checks import edits, schema_rewrite, text_edits, training_edits
from playground.checks.finding import FixRule, Severity

Severities = tuple[Severity, ...]
ERROR: Severities = ("error",)
WARNING: Severities = ("warning",)
NOTE: Severities = ("note",)
WARNING_OR_NOTE: Severities = ("warning", "note")


class Code(StrEnum):
    """A kind of finding. Its fixes are tried in order, and the first that clears the finding is offered."""

    severities: Severities
    fixes: tuple[FixRule, ...]

    def __new__(cls, code: str, severities: Severities = WARNING, *fixes: FixRule) -> Self:
        member = str.__new__(cls, code)
        member._value_, member.severities, member.fixes = code, severities, fixes
        return member

    # Replies
    THOUGHT_USED_LIMIT = "thought-used-limit", WARNING
    EMPTY_REPLY = "empty-reply", WARNING
    CUT_OFF = "cut-off", WARNING
    SERVER_ERROR = "server-error", ERROR
    UNPARSED_CALL = "unparsed-call", WARNING
    UNPARSED_THOUGHT = "unparsed-thought", WARNING
    UNPARSED_TOKEN = "unparsed-token", WARNING
    IGNORED_TOOL_CHOICE = "ignored-tool-choice", WARNING
    IGNORED_FORMAT = "ignored-format", WARNING
    REPEATED_CALL = "repeated-call", WARNING_OR_NOTE
    FOREIGN_CALL = "foreign-call", WARNING_OR_NOTE
    MALFORMED_REPLY = "malformed-reply", WARNING
    ODD_REPLY = "odd-reply", NOTE
    RESERVED_TOKEN = "reserved-token", WARNING
    LOOP = "loop", WARNING_OR_NOTE

    # Requests
    UNAPPLIED_SETTING = "unapplied-setting", NOTE
    INVALID_SETTING = "invalid-setting", WARNING
    NO_ROOM_TO_THINK = "no-room-to-think", WARNING
    LAST_ASSISTANT_MESSAGE = "last-assistant-message", WARNING
    REPEATED_MESSAGE = "repeated-message", WARNING_OR_NOTE
    DROPPED_TOOLS = "dropped-tools", WARNING
    BEYOND_NUM_CTX = "beyond-num-ctx", WARNING
    REPLY_OVERFLOW = "reply-overflow", WARNING
    TRUNCATED = "truncated", WARNING_OR_NOTE
    MISSING_STOP = "missing-stop", WARNING
    STALE_STOP = "stale-stop", WARNING
    EARLY_STOP = "early-stop", WARNING
    EMPTY_MASK = "empty-mask", WARNING

    # Lost or changed on the way
    LOST_TEXT = "lost-text", WARNING, edits.MERGE_PARTS
    LOST_INDENT = "lost-indent", WARNING_OR_NOTE
    LOST_THOUGHT = "lost-thought", WARNING_OR_NOTE
    LOST_CALL = "lost-call", WARNING
    LOST_RESULT = "lost-result", WARNING
    LOST_TOOL = "lost-tool", WARNING
    CHANGED_CALL = "changed-call", WARNING
    CHANGED_RESULT = "changed-result", WARNING
    LOST_SCHEMA = "lost-schema", WARNING, schema_rewrite.REWRITE
    INVALID_SCHEMA = "invalid-schema", WARNING
    UNUSED_SCHEMA = "unused-schema", NOTE
    KEYWORD_PARAMETER = "keyword-parameter", NOTE
    RESULT_NAME = "result-name", WARNING, edits.LINK_RESULTS
    RESULT_ORDER = "result-order", WARNING, edits.ORDER_RESULTS
    RESULT_AS_TURN = "result-as-turn", WARNING, edits.NATIVE_RESULTS
    RESULT_AS_STRING = "result-as-string", NOTE, edits.NATIVE_RESULTS
    FAILED_TOOL = "failed-tool", NOTE
    EMPTY_RESULT = "empty-result", NOTE
    LATE_THOUGHT = "late-thought", WARNING
    TEXT_AFTER_CALL = "text-after-call", WARNING, edits.TEXT_BEFORE_CALLS
    UNANSWERED_CALL = "unanswered-call", WARNING
    WAITING_CALL = "waiting-call", NOTE
    CUT_RESULT = "cut-result", NOTE
    DUPLICATE_TOOL = "duplicate-tool", WARNING
    UNDECLARED_TOOL = "undeclared-tool", WARNING
    INVALID_CALL = "invalid-call", WARNING
    UNCHECKED_CALL = "unchecked-call", WARNING_OR_NOTE
    THOUGHT_IN_CONTENT = "thought-in-content", WARNING, edits.MOVE_THOUGHT
    UNPRESERVED_THOUGHT = "unpreserved-thought", NOTE
    JOINED_MESSAGES = "joined-messages", WARNING, edits.JOIN_ANSWERS
    JOINED_PARTS = "joined-parts", WARNING, edits.MERGE_PARTS
    PRINTED_OBJECT = "printed-object", WARNING_OR_NOTE
    TYPED_CONTROL = "typed-control", WARNING_OR_NOTE, edits.PLAIN_TEXT
    PLAIN_RESULT = "plain-result", NOTE, edits.PLAIN_TEXT
    OTHER_PROMPT = "other-prompt", WARNING
    OTHER_TOKENIZER = "other-tokenizer", WARNING

    # Ill-formed stream. The grammar's problems keep their codes.
    MISSING_BOS = "missing-bos", WARNING, text_edits.ONE_BOS
    EXTRA_BOS = "extra-bos", WARNING, text_edits.ONE_BOS
    EXTRA_EOS = "extra-eos", WARNING, text_edits.REMOVE_EOS
    NO_TURNS = "no-turns", WARNING, text_edits.MAKE_USER_TURN
    NO_MODEL_TURN = "no-model-turn", WARNING, edits.RESET_GENERATION_PROMPT, text_edits.OPEN_MODEL_TURN
    UNCLOSED_TURN = "unclosed-turn", WARNING, text_edits.CLOSE_TURNS
    UNOPENED_TURN = "unopened-turn", WARNING
    OUTSIDE_TURN = "outside-turn", WARNING, text_edits.REMOVE_SPACE
    NO_NEWLINE_AFTER_ROLE = "no-newline-after-role", WARNING, text_edits.NEWLINE_AFTER_ROLE
    NO_NEWLINE_AFTER_TURN = "no-newline-after-turn", WARNING, text_edits.NEWLINE_AFTER_TURN
    UNKNOWN_ROLE = "unknown-role", WARNING, edits.RENAME_ROLES, text_edits.RENAME_ROLES
    LATE_SYSTEM = "late-system", WARNING, edits.MERGE_SYSTEM
    UNCLOSED_THOUGHT = "unclosed-thought", WARNING
    UNOPENED_THOUGHT = "unopened-thought", WARNING
    THOUGHT_LABEL = "thought-label", WARNING, text_edits.ADD_LABEL
    STRIPPED_TOKENS = "stripped-tokens", WARNING
    OLD_THOUGHT = "old-thought", WARNING
    MALFORMED_DECLARATION = "malformed-declaration", WARNING, schema_rewrite.REWRITE
    MALFORMED_CALL = "malformed-call", WARNING
    MALFORMED_RESULT = "malformed-result", WARNING
    TRUNCATED_DECLARATION = "truncated-declaration", WARNING
    TRUNCATED_RESULT = "truncated-result", WARNING
    OPEN_CALL = "open-call", NOTE
    MISSING_RESULT = "missing-result", WARNING
    STRAY_TOKEN = "stray-token", WARNING
    MISPLACED = "misplaced", WARNING
    CONTROL_IN_STRING = "control-in-string", WARNING
    MISPLACED_MEDIA = "misplaced-media", WARNING
    UNCLOSED_MEDIA = "unclosed-media", WARNING
    FORMATTED_TWICE = "formatted-twice", WARNING, edits.UNWRAP
    MIXED_FORMATS = "mixed-formats", WARNING
    OTHER_GENERATION = "other-generation", WARNING_OR_NOTE, text_edits.respell("other-generation")
    NEAR_MISS = "near-miss", WARNING_OR_NOTE, text_edits.respell("near-miss")
    FOREIGN_MARKER = "foreign-marker", WARNING_OR_NOTE
    FOREIGN_THINKING = "foreign-thinking", WARNING_OR_NOTE, edits.MOVE_THOUGHT, text_edits.respell("foreign-thinking")
    SPELT_CONTROL = "spelt-control", WARNING_OR_NOTE, text_edits.ENCODE_AGAIN
    UNUSUAL_IDS = "unusual-ids", NOTE

    # Wrong for this checkpoint
    EMPTY_THOUGHT_ON_SMALL = "empty-thought-on-small", WARNING, text_edits.REMOVE_EMPTY_THOUGHT
    NO_EMPTY_THOUGHT = "no-empty-thought", WARNING_OR_NOTE, text_edits.ADD_EMPTY_THOUGHT
    THOUGHT_CLOSED = "thought-closed", WARNING, edits.THINK_BY_SWITCH, text_edits.REMOVE_EMPTY_THOUGHT
    THOUGHT_WHILE_OFF = "thought-while-off", WARNING_OR_NOTE, edits.THINK, text_edits.THINK
    THINKING_OFF = "thinking-off", NOTE, edits.THINK, text_edits.THINK
    IDLE_SWITCH = "idle-switch", WARNING, edits.UNSET_THINKING, edits.UNSET_PRESERVING
    NO_SYSTEM_ROLE = "no-system-role", WARNING, edits.FOLD_SYSTEM
    OUTDATED_TEMPLATE = "outdated-template", WARNING
    UNKNOWN_TEMPLATE = "unknown-template", NOTE
    UNTRACED = "untraced", NOTE
    SAME_TEMPLATE = "same-template", NOTE
    DIFFERENT_TEMPLATE = "different-template", WARNING
    CONTEXT_OVERFLOW = "context-overflow", ERROR
    CANNOT_RUN = "cannot-run", ERROR, edits.MOVE_SYSTEM_MEDIA
    MEDIA_ABSENT = "media-absent", NOTE
    IMAGE_SHRUNK = "image-shrunk", NOTE, edits.LARGEST_BUDGET
    AUDIO_FIRST = "audio-first", NOTE, edits.AUDIO_LAST
    TEMPLATE_ERROR = "template-error", ERROR, edits.RENAME_ROLES, edits.JOIN_NEIGHBOURS, edits.MERGE_PARTS
    CANNOT_RENDER = "cannot-render", ERROR

    # Traffic
    SERVER_RENDERING = "server-rendering", WARNING_OR_NOTE
    SERVER_COUNT = "server-count", WARNING_OR_NOTE
    DROPPED_HISTORY = "dropped-history", WARNING_OR_NOTE
    NOT_COMPARED = "not-compared", WARNING_OR_NOTE
    DROPPED_THOUGHT = "dropped-thought", WARNING
    REPEATED_REQUEST = "repeated-request", WARNING
    ALTERED_ANSWER = "altered-answer", WARNING_OR_NOTE
    ALTERED_CALL = "altered-call", WARNING
    ALTERED_RESULT = "altered-result", WARNING
    CHANGED_MODEL = "changed-model", NOTE
    CHANGED_HISTORY = "changed-history", NOTE
    CACHE_LOST = "cache-lost", WARNING_OR_NOTE
    CONTEXT_GROWTH = "context-growth", NOTE
    INTERRUPTED = "interrupted", WARNING_OR_NOTE
    UNCHECKED_STEP = "unchecked-step", WARNING

    # Datasets
    UNREADABLE_ROW = "unreadable-row", ERROR
    EMPTY_ANSWER = "empty-answer", WARNING_OR_NOTE
    GARBLED_TEXT = "garbled-text", WARNING_OR_NOTE
    EMPTY_QUESTION = "empty-question", WARNING_OR_NOTE
    NO_ANSWER = "no-answer", WARNING
    ONLY_PROMPTS = "only-prompts", NOTE
    NOTHING_TRAINED = "nothing-trained", WARNING
    DUPLICATE_ROW = "duplicate-row", WARNING
    SAME_IN_ALL_ROWS = "same-in-all-rows", WARNING_OR_NOTE
    SAME_ANSWERS = "same-answers", WARNING
    NULL_PADDING = "null-padding", WARNING, training_edits.REMOVE_NULLS
    FOREIGN_ANSWER = "foreign-answer", WARNING_OR_NOTE, training_edits.NATIVE_MARKERS
    THOUGHTLESS_TURN = "thoughtless-turn", WARNING_OR_NOTE, training_edits.LAST_TURN_ONLY
    MISSING_MEDIA = "missing-media", WARNING
    IGNORED_WEIGHT = "ignored-weight", WARNING
    UNKNOWN_MASK = "unknown-mask", WARNING
    CONVERTED_ROWS = "converted-rows", NOTE
    FALSE_LABEL = "false-label", NOTE
    TRAINER_COLUMN = "trainer-column", WARNING
    OTHER_SHAPE = "other-shape", ERROR

    # Labels
    ALL_TRAINED = "all-trained", NOTE
    SHIFTED_LABELS = "shifted-labels", WARNING
    WRONG_LABELS = "wrong-labels", WARNING
    UNTRAINED_STOP = "untrained-stop", WARNING
    UNTRAINED_ANSWER = "untrained-answer", WARNING
    TRAINED_RESULT = "trained-result", WARNING
    TRAINED_MEDIA = "trained-media", WARNING
    TRAINED_QUESTION = "trained-question", WARNING
    TRAINED_HEADER = "trained-header", NOTE


class RawFinding(NamedTuple):
    """What a check yields. `report` turns it into a `Finding`, with its tokens and a fix that has been tried."""

    code: Code
    message: str
    span: tuple[int, int] | None = None  # In characters
    message_index: int | None = None
    field: str | None = None
    tool_index: int | None = None
    mild: bool = False  # Makes it a note, if its code is WARNING_OR_NOTE
    fixable: bool = True  # False where its code's fixes would clear it, but do harm
    # A symptom is left out when a cause is found in the same round, which runs from one user message to the next.
    cause: bool = False
    symptom: bool = False

    @property
    def severity(self) -> Severity:
        """The severity that its code is registered with."""
        return self.code.severities[-1 if self.mild else 0]
