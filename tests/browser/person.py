"""The page, as a person uses it."""

import json
import re

from playwright.sync_api import expect

from tests.serving import eventually

expect.set_options(timeout=30_000)


class Person:
    def __init__(self, page):
        self.page = page
        self.composer, self.thought, self.answer = map(page.get_by_test_id, ("composer", "thought", "answer"))
        self.cards, self.tokens, self.toast = map(page.locator, ("#cards [data-role]", "#tokens .token", "#toast"))
        self.details, self.findings, self.notices = map(page.locator, ("#details", "#findings", "#notices"))
        self.versions = page.locator(".versions")

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def press(self, *names):
        for name in names:
            self.button(name).click()

    def menu(self, label, item=None):
        summary = self.page.locator("summary", has_text=label)
        summary.click()
        if item:
            self.button(item, summary.locator("..")).click()

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def settle(self):
        expect(self.page.locator("#stream:not(.pending) #total")).to_contain_text("token")

    def ask(self, text):
        self.composer.fill(text)
        self.run()

    def run(self, button=None):
        with self.running():
            (self.button(button) if button else self.page.get_by_test_id("run")).click()
        self.finish()

    def stop(self, model, requests):
        """Presses Stop once the model has had that many requests."""
        eventually(lambda: len(model.requests) == requests)
        self.page.get_by_test_id("stop").click()
        self.finish()

    def running(self):
        return self.page.expect_response(re.compile("page/updates"))

    def finish(self):
        expect(self.page.get_by_test_id("run")).to_be_enabled(timeout=120_000)

    def saved(self):
        self.page.evaluate("import('./static/autosave.js').then(({flush}) => flush())")

    def reload(self):
        self.saved()
        self.page.reload()
        self.settle()

    def hold(self, route):
        """Keeps the page's calls to a route waiting, as a slow server would. Returns what lets them through."""
        pattern, held = re.compile(f"/page/{route}"), []
        self.page.route(pattern, lambda request: held.append(request))

        def release():
            while not held:
                self.page.wait_for_timeout(20)
            self.page.route(pattern, lambda request: request.continue_())
            for request in held:
                request.continue_()

        return release

    def open(self, data):
        self.press("Open")
        self.field("Text to open").fill(data if isinstance(data, str) else json.dumps(data))
        with self.page.expect_response(re.compile("page/open")):
            self.press("Open the text")

    def load(self, data):
        self.open(data)
        expect(self.page.get_by_role("dialog")).to_be_hidden()
        self.settle()

    def attachment(self, item):
        """An entry of the Attach menu, which need not be open."""
        return self.page.locator("#composer .menu-body > button", has_text=item)

    def attach(self, item):
        self.menu("Attach")
        self.attachment(item).click()

    def choose(self, button, name, content):
        with self.page.expect_file_chooser() as chooser:
            (self.attach if button in ("Image", "Audio") else self.press)(button)
        with self.page.expect_response(re.compile("page/(attach|open)")):
            chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})

    def choose_file(self, name, content):
        self.press("Open")
        self.choose("Choose a file…", name, content)

    def export(self, label):
        with self.page.expect_download() as download:
            self.menu("Export", label)
        return download.value.path().read_text(encoding="utf-8")

    def token(self, text):
        return self.tokens.filter(has=self.page.locator("b", has_text=re.compile(f"^{re.escape(text)}$")))

    def sees(self, view, text):
        """Waits until that view of the stream holds exactly this, or matches a pattern."""
        self.press(view)
        expect(self.page.locator("#flat")).to_have_text(
            re.compile(rf"^{re.escape(text)}$") if isinstance(text, str) else text
        )
        self.press("Tokens + IDs")

    def sees_ids(self, ids):
        self.sees("IDs", json.dumps(list(ids)))

    def sees_part(self, text):
        self.sees("Text", re.compile(re.escape(text)))

    def copy(self):
        return self._copied(lambda: self.press("Copy"))

    def link(self):
        return self._copied(lambda: self.menu("Export", "Copy link"))

    def _copied(self, action):
        self.toast.evaluate("toast => toast.textContent = ''")
        action()
        expect(self.toast).to_contain_text("Copied")
        return self.page.evaluate("navigator.clipboard.readText()")
