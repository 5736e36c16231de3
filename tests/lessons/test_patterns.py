import pytest

import playground
from playground.lessons.lesson import Goal


@pytest.mark.parametrize("pattern", ["<|think|>", r"<\|think\|>", r"system\n(<|think|>|never)"])
@pytest.mark.parametrize("think", [False, True])
def test_a_control_token_in_a_goal_means_itself(pattern, think):
    prompt = playground.render([{"role": "user", "content": "Hi"}], model="pocket", think=think)
    assert Goal(say="Think", has=pattern).met(prompt, None) == think
