"""Shorthand and generators for the grammar's tests."""

from hypothesis import strategies as st
from transformers.utils.chat_template_utils import render_jinja_template

from playground.syntax import CONTROLS, QUOTE, Piece, State, split
from tests import reference

MODEL = State(role="model")
THINKING = State(role="model", in_thought=True)


def pieces(text):
    """Split text in which § stands for the string delimiter."""
    return split(text.replace("§", QUOTE))


def render(messages, template="gemma4_v5", **options):
    source = reference.template(template)
    return render_jinja_template([messages], chat_template=source, bos_token="<bos>", **options)[0][0]


_WORDS = [
    *"{}[](),:=\"'\n \\<",
    *["thought", "thought\n", "model\n", "user\n", "call:", "call:f{", "response:f{", "a:", "1", "x", "true", "é"],
    *["<|tool_call|>", "<tool_call>", "<|", QUOTE],
]
_PHRASES = [
    "<|tool_call>call:f{a:§",
    "§}<tool_call|>",
    "}<tool_call|>",
    "<|tool_call>call:g{}<tool_call|>",
    "<|tool_response>response:f{a:§",
    "<|channel>thought\n",
    "<|turn>model\n",
    "§",
    # Whole turns, which the grammar takes at once unless they come by character
    *["<|turn>user\na\nb<turn|>\n", "<|turn>model\nthought\n<turn|>\n", "<|turn>model\ncall:f{}<turn|>\n"],
    *["<|turn>user\n<turn|>\n", "<|turn>me\nx<turn|>\n", "<start_of_turn>user\nx<end_of_turn>\n"],
]
soup = st.lists(
    st.one_of(
        st.sampled_from(_WORDS).map(lambda word: [Piece(word, False)]),
        st.sampled_from([*CONTROLS, "<|im_end|>"]).map(lambda token: [Piece(token, True)]),
        st.sampled_from(_PHRASES).map(pieces),
    ),
    max_size=30,
).map(lambda groups: [piece for group in groups for piece in group])
starts = st.sampled_from([State(), MODEL, THINKING, State(role="user"), State(role="model", mid_text=True)])


def by_character(stream):
    return [part for p in stream for part in ([p] if p.control else [Piece(c, False) for c in p.text])]
