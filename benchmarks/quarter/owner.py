"""The shop's owner at a browser."""

import re

from playwright.sync_api import expect

NOT_FOR_OWNERS = re.compile(
    r"regulars\.toml|`|\bregulars [a-z]+\b| --\w|\b(None|nan|null|NDCG)\b|\b[a-z]+_[a-z_]+\b"
)


class Owner:
    """Does only what a page offers. After the sign-in link, it types no address."""

    def __init__(self, page, pictures):
        self.page, self.pictures, self.seen = page, pictures, 0
        self.own_words = set()  # of the shop's data, which may look like internal names

    def open(self, entry, tab=None):
        if self.page.locator(".menu").is_visible():
            self.page.get_by_text("Menu", exact=True).click()
        self.page.get_by_role("navigation", name="Main").get_by_role("link", name=entry).click()
        if tab:
            self.page.get_by_role("navigation", name="Tabs").get_by_role("link", name=tab).click()
        self.wait()

    def click(self, name):
        main = self.page.locator("main")
        main.get_by_role("button", name=name).or_(main.get_by_role("link", name=name)).first.click()
        self.wait()

    def fill(self, label, value):
        self.page.get_by_label(label).first.fill(value)

    def choose(self, label, option):
        self.page.get_by_label(label).select_option(label=option)

    def wait(self):
        self.page.wait_for_load_state()
        expect(self.page.locator("main:not(:has([data-poll]))")).to_be_visible(timeout=300_000)
        self.page.wait_for_load_state()

    def sees(self, *texts):
        self.seen += 1
        if self.pictures:
            name = re.sub(r"\W+", "-", self.page.title().removesuffix(" · Regulars").lower())
            self.page.screenshot(path=self.pictures / f"{self.seen:02}-{name}.png", full_page=True)
        words = self.page.inner_text("main")
        for text in texts:
            assert re.search(text, words, re.IGNORECASE), f"No {text!r} at {self.page.url}:\n{words}"
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), self.page.url
        for users_own in self.page.locator("main code").all_inner_texts():
            words = words.replace(users_own, "")
        return words

    def reads(self, *texts):
        """Like `sees`, and the page must name no command, settings file or column."""
        words = self.sees(*texts)
        found = {match[0] for match in NOT_FOR_OWNERS.finditer(words)} - self.own_words
        assert not found, f"{self.page.url} shows {found}"
        return words
