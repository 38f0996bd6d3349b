"""The search, and the list of the worst links."""

import re

from loopback import require, stop, wait_for
from playwright.sync_api import Page, expect

from live_map.screen import card, choose, matches
from live_map.world import Dev, Person

MARKUP = "<script>alert(1)</script><img src=x>"


def check_search(page: Page, dev: Dev, ada: Person) -> None:
    """By name, id and account. Ten other names start with bot-1."""
    character = dev.player("bot-7")["character_id"]
    firsts = {"bot-1": "bot-1", " BOT-1 ": "bot-1", f"#{character}": "bot-7", f"{character}": "bot-7"}
    firsts |= {dev.player("bot-23")["account_id"]: "bot-23", "ADA": ada.name}
    for typed, name in firsts.items():
        page.fill("#search", "")
        page.fill("#search", typed)
        expect(page.locator("#matches .label").first).to_have_text(name)
        print(f"ok: {typed!r} finds {name} first")
    for typed in ("nonsense", "#999999", "#", ".*"):
        page.fill("#search", typed)
        expect(page.locator("#search-note")).to_contain_text("No match")
        page.press("#search", "Enter")
        require(not matches(page) and page.is_hidden("#card"), f"{typed!r} has no match")

    page.fill("#search", "bot")
    expect(page.locator("#search-note")).to_have_text("And 10 more")
    page.fill("#search", "bot-1")
    for keys, name in [([], "bot-1"), (["ArrowDown"] * 3 + ["ArrowUp"], "bot-11")]:
        for key in [*keys, "Enter"]:
            page.press("#search", key)
        expect(page.locator("#card-name")).to_have_text(name)
        expect(page.locator("#matches [aria-selected=true] .label")).to_have_text(name)
    print("ok: Enter and the arrows choose")
    page.click("#close")


def check_bad_link(page: Page, dev: Dev) -> None:
    """A character whose name is markup, on a bad link, heads the worst links as text. Then its client dies."""
    link = "rtt=600ms,loss=20%"
    bot = dev.place.tickmesh("bots", "bots", control=dev.grpc, count=1, seed=77, name=MARKUP, link=link, duration="15m")
    choose(page, f"{MARKUP}-0")

    def shows_link() -> dict[str, str] | None:
        shown = card(page)
        round_trip, down, up = (
            float(re.sub(r"[^\d.]", "", shown[row])) for row in ("Round trip", "Loss down", "Loss up")
        )
        return shown if 550 < round_trip < 1200 and 12 < down < 28 and 12 < up < 28 else None

    shown = wait_for(f"the card to show {link}", shows_link)
    expect(page.locator("#verdict")).to_have_text("Poor link")
    print(f"ok: {link} shows as {shown['Round trip']}, {shown['Loss down']} down and {shown['Loss up']} up")

    page.click("#close")
    expect(page.locator("#worst button").first).to_contain_text(MARKUP)
    page.locator("#worst button", has_text=MARKUP).click()
    expect(page.locator("#card-name")).to_contain_text(MARKUP)
    require(page.locator("body script, body img").count() == 0, f"{MARKUP} has the worst link, and stays text")

    stop(bot)
    expect(page.locator("#verdict")).to_have_text("Poor link: silent")
    expect(page.locator("#age")).to_contain_text("Old figures")
    print("ok: a silent player's figures are marked as old")
