"""Somebody clicks and types at random. No script may fail, and every click must change something."""

from random import Random

import pytest
from playwright.sync_api import TimeoutError, expect

STEPS = 60
CALL = '<|tool_call>call:get_weather{city:<|"|>Oslo<|"|>}<tool_call|><|tool_response>'
REPLIES = ["One two<turn|>", "<|channel>thought\nHm.<channel|>Three<turn|>", CALL, "<|tool_call>call:{<turn|>", "Cut"]

# One of the controls that can be clicked now. A choice that is already made rightly does nothing.
PICK = """(number) => {
    const idle = `:disabled, [aria-disabled=true], [aria-current=true],
        :is(nav, #stream-head, #compare, dialog) [aria-pressed=true]`;
    const all = [...(document.querySelector("dialog[open]") ?? document).querySelectorAll("button, summary")]
        .filter((control) => control.checkVisibility() && !control.matches(idle));
    return all[number % all.length];
}"""
# Whether nothing, such as an open menu, covers the control
REACHABLE = """(control) => {
    control.scrollIntoView({block: "nearest"});
    const {x, y, width, height} = control.getBoundingClientRect();
    return control.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}"""
# Sets `reacted` when a click leads to more than the selection of its card or the closing of a menu.
WATCH = """window.reacted = window.clicked = false;
const react = () => (reacted ||= clicked);
const isSelection = ({attributeName, target}) =>
    attributeName === "class" && target.matches(".card, .token") ||
    attributeName === "open" && !target.open && target.matches("details") && !target.contains(clicked);
new MutationObserver((changes) => changes.every(isSelection) || react())
    .observe(document, {subtree: true, childList: true, attributes: true, characterData: true});
addEventListener("click", (event) => {
    if (event.isTrusted) clicked = event.target;
    else react(); // A download, or the file picker
}, true);
const {fetch} = window;
window.pending = 0;
window.fetch = (...request) => (pending++, react(), fetch(...request).finally(() => setTimeout(() => pending--, 50)));
window.confirm = () => (react(), false);"""


def click(page, control, times):
    box = control.bounding_box()
    page.evaluate("reacted = clicked = false")
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, click_count=times)


@pytest.mark.parametrize("seed", [1, 3])
def test_random_clicks_meet_no_error_and_no_dead_control(visit, url, model, seed):
    random = Random(seed)
    model.say(*random.choices(REPLIES, k=20 * STEPS))
    person = visit(url, script=WATCH)
    page, log, errors = person.page, [], []
    page.on("filechooser", lambda chooser: None)
    page.on("console", lambda line: line.type == "error" and errors.append(line.text))
    person.press("Open", "A tool round")
    person.run()
    for step in range(STEPS):
        if step % 5 == 4:
            page.keyboard.press("Escape")
            person.composer.fill(f"Step {step}")
        page.wait_for_function("() => !pending")
        control = page.evaluate_handle(PICK, random.randrange(1000)).as_element()
        if not control.evaluate(REACHABLE):
            page.keyboard.press("Escape")
            continue
        log.append(control.evaluate("control => control.ariaLabel ?? control.textContent"))
        click(page, control, random.choice([1, 1, 2]))
        try:
            page.wait_for_function("() => reacted", timeout=10_000)
        except TimeoutError:
            pytest.fail(f"Nothing happens at the last of these: {log[-8:]}")
        expect(page.get_by_test_id("stop")).to_be_hidden()
        # The browser logs each request that the server refuses, although the page shows the reason.
        assert not [text for text in errors if "status of 400" not in text], log[-8:]
    assert len(set(log)) > STEPS / 4
