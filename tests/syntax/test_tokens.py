from hypothesis import given, settings
from hypothesis import strategies as st

from playground.syntax import CONTROLS, Format, Piece, split
from tests import reference


def test_gemma4_table_is_the_tokenizers():
    special = {token.content for token in reference.tokenizer().added_tokens_decoder.values()}
    assert {token for token, control in CONTROLS.items() if Format.GEMMA4 in control.formats} == special


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*CONTROLS, "<", "|", ">", "<|tool", "a", "\n"])).map("".join))
def test_split_loses_nothing_and_leaves_no_token_in_text(text):
    pieces = split(text)
    assert "".join(piece.text for piece in pieces) == text
    for piece in pieces:
        assert piece.text in CONTROLS if piece.control else not any(token in piece.text for token in CONTROLS)


def test_split_for_one_format():
    text = "<start_of_turn><turn|>"
    assert split(text, Format.GEMMA4) == [Piece("<start_of_turn>", False), Piece("<turn|>", True)]
    assert split(text, Format.GEMMA3) == [Piece("<start_of_turn>", True), Piece("<turn|>", False)]
    assert split(text, Format.OTHER) == [Piece(text, False)]
