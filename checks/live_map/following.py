"""The view follows the chosen player, and keeps up with instances."""

import math

from loopback import require, wait_for
from playwright.sync_api import Page, ViewportSize, expect

from live_map.screen import card, choose, metres_at, pixels_per_metre, ring
from live_map.world import Person

DESKTOP: ViewportSize = {"width": 1440, "height": 880}
# On both sides of each change of layout.
WINDOWS = [(901, 600), (900, 700), (844, 390), (601, 900), (600, 900), (568, 320), (320, 568)]


def is_shown(page: Page, ada: Person) -> bool:
    """Whether the ring is clear of all else, and is where control says that the player stands."""
    found = ring(page)
    is_there = found is not None and math.dist(metres_at(page, found), ada.position()) < 2
    # A dot under the pointer would get a ring too.
    page.mouse.move(0, 0)
    return is_there


def expect_shown(page: Page, ada: Person, claim: str) -> None:
    """Waits for `is_shown`."""
    require(wait_for(claim, lambda: is_shown(page, ada)), claim)


def check_following(page: Page, ada: Person) -> None:
    """On foot, through a teleport, at any size of window, and not against the operator's will."""
    ada.teleport(-64, -40)
    choose(page, ada.name)
    page.mouse.move(1000, 700)
    page.mouse.wheel(0, -3000)
    wait_for("the closest zoom", lambda: pixels_per_metre(page) > 90)
    expect_shown(page, ada, "zooming in elsewhere keeps the chosen player in view")

    start = ada.position()
    ada.walk(True)
    wait_for("a walk of more than a screen", lambda: math.dist(ada.position(), start) > 12)
    require(wait_for("the walker", lambda: ring(page)), "the view follows a walk")
    ada.walk(False)
    ada.teleport(84, 50)
    expect_shown(page, ada, "the view follows a teleport into another zone")

    for width, height in WINDOWS:
        page.set_viewport_size({"width": width, "height": height})
        expect_shown(page, ada, f"at {width} by {height} the card is clear of the player")
        expect(page.locator("#card")).to_be_in_viewport(ratio=0.99)
    page.set_viewport_size({"width": 1000, "height": 880})
    page.click("#fit")
    expect_shown(page, ada, "a fitted level is beside the card")
    page.set_viewport_size(DESKTOP)

    page.click("#zoom-in")
    page.mouse.move(400, 700)
    page.mouse.down()
    page.mouse.move(500, 750, steps=2)
    page.mouse.up()
    expect(page.locator("#follow")).to_have_text("Follow")
    left_at = metres_at(page, (400, 700))
    ada.teleport(-64, -40)
    wait_for("the card to know", lambda: card(page)["Zone"] == "north-west")
    require(math.dist(metres_at(page, (400, 700)), left_at) < 20, "a drag ends the following")
    page.click("#follow")
    wait_for("the view to return", lambda: math.dist(metres_at(page, (400, 700)), left_at) > 50)
    expect_shown(page, ada, "Follow takes it up again")


def check_instances(page: Page, ada: Person) -> None:
    """A real player takes a portal, with the view on the crypt, and then with the view on the player."""
    chooser, closed = page.locator("#chooser"), page.locator("#closed")
    page.select_option("#chooser", "crypt")
    expect(page.locator("#follow")).to_have_text("Follow")
    first = ada.enter_crypt("first")
    expect(chooser).to_have_value(first)
    print("ok: a view of crypt shows the instance that opens")

    # It is empty, and so closes by itself.
    def offers_another() -> bool:
        ada.control.admin("open-instance", "crypt", "empty")
        return chooser.locator("option").count() == 3

    wait_for("another instance", offers_another)
    require(chooser.input_value() == first, "another instance does not take the view from an open one")
    ada.control.admin("close-instance", first)
    expect(chooser.locator("option")).to_have_text(["main", "crypt", f"{first} (closed)"])
    expect(closed).to_have_text(f"The instance {first} has closed.")
    require(chooser.input_value() == first, "a view of an instance that closes stays, and says so")

    second = ada.enter_crypt("second")
    expect(chooser).to_have_value(second)
    print("ok: the next instance replaces a closed one")
    page.select_option("#chooser", "main")
    expect(closed).to_be_hidden()
    choose(page, ada.name)
    expect(chooser).to_have_value(second)
    expect_shown(page, ada, "a search finds a player in an instance")

    page.click("#zoom-in")
    ada.leave(second)
    expect(chooser).to_have_value("main")
    expect_shown(page, ada, "the view follows out of an instance")
    third = ada.enter_crypt("third")
    expect(chooser).to_have_value(third)
    expect_shown(page, ada, "the view follows into an instance")
    ada.leave(third)
