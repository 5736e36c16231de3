"""Take the README's screenshot, of a real run on the pocket model: python -m scripts.screenshot"""

from playwright.sync_api import expect

from scripts.browser import chromium
from tests.serving import ROOT, program


def main() -> None:
    with program("--model", "pocket") as url, chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(url)
        page.get_by_role("button", name="Open").click()
        page.get_by_role("button", name="A tool round").click()
        expect(page.get_by_test_id("composer")).to_have_value("What is the weather in London?")
        page.get_by_test_id("run").click()
        page.wait_for_selector("#ending:has-text('stopped at')")
        page.locator("#tokens").press("Home")
        page.locator(".token", has_text="<|think|>").click()
        page.wait_for_selector("#details:has-text('because')")
        page.screenshot(path=ROOT / "assets" / "screenshot.png")


if __name__ == "__main__":
    main()
