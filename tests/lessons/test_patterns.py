import tomllib

import pytest

import playground
from playground.lessons.lesson import Goal, course


@pytest.mark.parametrize("pattern", ["<|think|>", r"<\|think\|>", r"system\n(<|think|>|never)"])
@pytest.mark.parametrize("think", [False, True])
def test_a_control_token_in_a_goal_means_itself(pattern, think):
    prompt = playground.render([{"role": "user", "content": "Hi"}], model="pocket", think=think)
    assert Goal(say="Think", has=pattern).met(prompt, None) == think


@pytest.mark.parametrize(("text", "met"), [("What is 17 + 25?", True), ("What is 17?", False)])
def test_a_goal_matches_its_own_text(text, met):
    prompt = playground.render([{"role": "user", "content": text}], model="pocket")
    assert [Goal(say="", **{key: "17 + 25"}).met(prompt, None) for key in ("has", "lacks")] == [met, not met]


@pytest.mark.parametrize(("question", "answer", "met"), [("Is it 42?", "No.", False), ("How many?", "42.", True)])
def test_a_goal_about_answers_ignores_the_question(question, answer, met):
    messages = [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    assert Goal(say="", of="answers", has="42").met(playground.render(messages, model="pocket"), None) == met


def test_a_goal_about_the_selection_needs_one():
    prompt, goal = playground.render("<bos>Hi", model="pocket"), Goal(say="", of="selected", lacks="<")
    assert [goal.met(prompt, selected) for selected in (None, 0, 1, len(prompt))] == [False, False, True, False]


@pytest.mark.parametrize(("text", "met"), [("It costs 4.", True), ("It accosts me.", False)])
def test_a_word_boundary_works_in_double_quotes_too(text, met):
    goal = Goal(say="", **tomllib.loads(r'has = "\bcosts\b"'))
    assert goal.met(playground.render([{"role": "user", "content": text}], model="pocket"), None) == met


@pytest.mark.parametrize(("pattern", "met"), [("[MASK]", False), ("[ABCD]", True)])
def test_berts_tokens_are_no_sets_of_letters(pattern, met):
    assert Goal(say="", has=pattern).met(playground.render("<bos>A dog", model="pocket"), None) == met


@pytest.mark.parametrize(("source", "met"), [("<bos>Hi", True), ([{"role": "user", "content": "Hi"}], False)])
def test_a_goal_about_the_raw_prompt_is_not_met_by_the_template(source, met):
    assert Goal(say="", of="raw", has="^<bos>").met(playground.render(source, model="pocket"), None) == met


@pytest.mark.parametrize(("reply", "met"), [("", False), ("It is 13.<turn|>\n", True)])
def test_a_goal_about_answers_reads_a_raw_prompts_model_turns(reply, met):
    prompt = playground.render(f"<bos><|turn>user\nIs it 13?<turn|>\n<|turn>model\n{reply}", model="pocket")
    assert Goal(say="", of="answers", has="13").met(prompt, None) == met


@pytest.mark.parametrize("pattern", [r"17 + 25\?", r"\b17 + 25\b", r"17 \+ 25"])
def test_a_sums_plus_is_a_plus_beside_other_signs(pattern):
    assert Goal(say="", has=pattern).met(playground.render("<bos>What is 17 + 25?", model="pocket"), None)


@pytest.mark.parametrize("pattern", ["<|channel", "<| think |>", "think|>", "<|think|"])
def test_the_bar_in_a_part_of_a_control_token_offers_no_choice(pattern):
    for text, met in ("<bos>Hi", False), (f"<bos>{pattern}", True):
        assert Goal(say="", has=f"(?i){pattern}").met(playground.render(text, model="pocket"), None) == met


@pytest.mark.parametrize("think", [False, True])
def test_a_choice_may_follow_the_start_of_a_control_token(think):
    prompt = playground.render([{"role": "user", "content": "Hi"}], model="pocket", think=think)
    assert Goal(say="", has="<|(think|tool)").met(prompt, None) == think


@pytest.mark.parametrize(("text", "met"), [("17+25?", True), ("1725?", False)])
def test_a_sums_plus_needs_no_spaces(text, met):
    assert Goal(say="", has=r"17+25\?").met(playground.render(f"<bos>{text}", model="pocket"), None) == met


@pytest.mark.parametrize("pattern", ["^ is$", "^·is$"])
def test_a_selected_token_may_be_spelt_as_on_its_chip(pattern):
    prompt, goal = playground.render("<bos>What is", model="pocket"), Goal(say="", of="selected", has=pattern)
    assert [goal.met(prompt, index) for index in range(len(prompt))] == [False, False, True]


@pytest.mark.parametrize(("text", "met"), [("3 * 4?", True), ("3 4?", False)])
def test_a_star_between_digits_is_a_star(text, met):
    assert Goal(say="", has=r"3 * 4\?").met(playground.render(f"<bos>{text}", model="pocket"), None) == met


def test_a_new_thought_in_the_same_words_does_not_bring_the_old_one_back():
    lesson = course()["05-old-thoughts"]
    start = lesson.open().document
    for times in 1, 2:
        prompt = playground.render(start.replace(messages=[*start.messages] * times), model="pocket")
        assert all(goal.met(prompt, None) for goal in lesson.goals) == (times == 2)
