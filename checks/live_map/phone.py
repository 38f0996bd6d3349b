"""The page on a phone, under real touches."""

import math

from loopback import require, wait_for
from playwright.sync_api import Page, ViewportSize, expect

from live_map.screen import Point, dots, matches, pixels_per_metre, ring
from live_map.world import Person

PHONE: ViewportSize = {"width": 390, "height": 720}


def touch(page: Page, *steps: list[Point]) -> None:
    """Puts fingers down, moves them through each step, and lifts them."""
    session = page.context.new_cdp_session(page)
    for before, fingers in zip([[], *steps], steps, strict=False):
        points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(fingers)]
        kind = "touchStart" if len(fingers) > len(before) else "touchMove"
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    session.detach()


def expect_both_in_view(page: Page, claim: str) -> None:
    """The card is whole, and the player is clear of it on a map of a useful size."""
    expect(page.locator("#card")).to_be_in_viewport(ratio=0.99)
    expect(page.locator("#players")).to_be_in_viewport(ratio=0.99)
    wait_for(claim, lambda: ring(page))
    stage = page.locator("#players").bounding_box()
    require(stage and stage["height"] > 300 and page.evaluate("document.body.scrollWidth") <= 390, claim, stage)


def expect_pinch(page: Page, factor: float, claim: str, *steps: list[Point]) -> None:
    """The touches zoom the fitted map by so much, and the browser does not zoom the page itself."""

    def does_zoom() -> bool:
        page.tap("#fit")
        whole = pixels_per_metre(page)
        touch(page, *steps)
        return math.isclose(pixels_per_metre(page), whole * factor, rel_tol=0.03)

    require(wait_for(claim, does_zoom) and page.evaluate("visualViewport.scale") == 1, claim)


def check_phone(page: Page, ada: Person) -> None:
    """Pinches, taps a dot, and taps a search result."""
    wait_for("players to be drawn", lambda: dots(page))
    expect_pinch(page, 3, "spreading two fingers zooms in", [(170, 250), (220, 250)], [(120, 250), (270, 250)])
    expect_pinch(page, 0.5, "closing them zooms out", [(195, 150), (195, 350)], [(195, 200), (195, 300)])
    require(page.is_hidden("#card"), "a pinch chooses nobody")
    page.tap("#fit")

    def tap_lowest_dot() -> bool:
        # That is where the card opens.
        beside_buttons = [dot for dot in dots(page) if dot[0] < 220]
        page.touchscreen.tap(*max(beside_buttons, key=lambda dot: dot[1], default=(195, 250)))
        return page.is_visible("#card")

    wait_for("a tap to open the card", tap_lowest_dot)
    expect_both_in_view(page, "after a tap on a dot, the player and the card are in view")

    page.tap("#search")
    page.keyboard.type(ada.name)
    wait_for("the match", lambda: matches(page) == [ada.name])
    expect(page.locator("#matches button")).to_be_in_viewport(ratio=0.99)
    page.tap("#matches button")
    expect(page.locator("#card-name")).to_have_text(ada.name)
    expect(page.locator("#search")).not_to_be_focused()
    expect_both_in_view(page, "after a tap on a search result, the player and the card are in view")

    late_finger: list[list[Point]] = [[(60, 200)], [(80, 200)], [(80, 200), (110, 200)], [(20, 200), (260, 200)]]
    expect_pinch(page, 8, "a pinch zooms when its second finger is late", *late_finger)
    expect(page.locator("#follow")).to_have_text("Following")
    ada.teleport(84, 50)
    expect(page.locator("#card")).to_contain_text("south-east")
    expect_both_in_view(page, "after a pinch the view still follows a teleport")
    instance = ada.enter_crypt("phone")
    expect(page.locator("#chooser")).to_have_value(instance)
    expect_both_in_view(page, "on a phone the view follows into an instance")
    ada.leave(instance)
