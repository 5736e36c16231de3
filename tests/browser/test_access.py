import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

CALL = '<|tool_call>call:book{guests:2,time:<|"|>9<|"|>}<tool_call|><|tool_response>'


def serious(person):
    found = Axe().run(person.page).response["violations"]
    return [
        (each["id"], node["html"], node["failureSummary"])
        for each in found
        if each["impact"] in ("serious", "critical")
        for node in each["nodes"][:3]
    ]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_axe_finds_nothing_serious(visit, url, model, scheme):
    person = visit(url, color_scheme=scheme)
    model.say(f"<|channel>thought\nHm.<channel|>Well.{CALL}")
    person.press("Open", "A request that goes wrong")
    expect(person.findings).to_be_visible()
    person.ask("Again")
    person.token("<|tool_call>").last.click()
    person.press("+ begin the reply", "Find")
    person.page.keyboard.type("book")
    person.menu("Attach")
    assert not serious(person)
    person.press("Lessons", "Images")
    expect(person.page.locator(".picture img")).to_be_visible()
    assert not serious(person)
    person.press("Compare")
    person.field("Prompt to compare").fill("<bos>Hi")
    expect(person.page.locator(".hunks")).to_be_visible()
    assert not serious(person)
    for tab in ("Experiment", "Traffic"):
        person.press(tab)
        assert not serious(person)
    person.press("Open")
    assert not serious(person)
    person.press("Close")
    person.open("\n".join(['{"messages": [{"role": "user", "content": "Hi"}]}'] * 2))
    expect(person.page.locator("#rows .preview").first).to_be_visible()
    assert not serious(person)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_axe_finds_nothing_serious_in_why(visit, pocket, scheme):
    person = visit(f"{pocket}#lesson=14", color_scheme=scheme)
    person.page.locator("#ask-why").click()
    expect(person.page.locator("#parts li").first).to_be_visible()
    expect(person.page.get_by_test_id("stop")).to_be_hidden()
    assert not serious(person)


@pytest.mark.parametrize(("width", "height", "scrolls"), [(1440, 900, False), (1024, 600, False), (360, 740, True)])
def test_it_fits_the_screen(visit, url, width, height, scrolls):
    person = visit(url, viewport={"width": width, "height": height})
    for tab in ("Playground", "Lessons"):
        person.press(tab)
        size = person.page.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]")
        assert (size[0], size[1] > height) == (width, scrolls)


def test_the_main_job_by_keyboard_alone(visit, url, model):
    person = visit(url)
    model.say("<|channel>thought\nHm.<channel|>42<turn|>")

    def tab_to(target):
        for _ in range(80):
            person.page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab never reaches {target}")

    tab_to(person.button("Think"))
    person.page.keyboard.press("Space")
    tab_to(person.composer)
    person.page.keyboard.press("Control+Enter")
    expect(person.answer).to_have_text("42")
    tab_to(person.page.locator("#tokens"))
    for _ in range(5):
        person.page.keyboard.press("ArrowRight")
    expect(person.details).to_contain_text("<|think|> has ID 98")
