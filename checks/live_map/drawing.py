"""The level and its players, and moving about with a mouse."""

import math

from loopback import require, wait_for
from playwright.sync_api import Page, expect

from live_map.screen import card, dots, metres_at
from live_map.world import Dev

BOTS = 30
COUNT_SHADES = """() => {
  const canvas = document.getElementById("level");
  const patch = canvas.getContext("2d").getImageData(60, 100, 250, 250);
  return new Set(new Uint32Array(patch.data.buffer)).size;
}"""
# How many of 20 frames in a row are different, and how many answers came from control meanwhile.
WATCH_FRAMES = """async () => {
  const canvas = document.getElementById("players"), frames = new Set();
  performance.clearResourceTimings();
  for (let frame = 0; frame < 20; frame++) {
    await new Promise(requestAnimationFrame);
    const pixels = new Uint32Array(canvas.getContext("2d").getImageData(0, 0, canvas.width, 300).data.buffer);
    frames.add(pixels.reduce((hash, pixel) => (hash * 31 + pixel) | 0, 0));
  }
  return [frames.size, performance.getEntriesByType("resource").length];
}"""


def check_drawing(page: Page, dev: Dev) -> None:
    """The level and its players are drawn, in the right places, and move."""
    expect(page.locator("#player-count")).to_have_text(str(BOTS))
    expect(page.locator("#zone-servers .note")).to_contain_text("north-west")
    require(wait_for("shades", lambda: page.evaluate(COUNT_SHADES) > 200), "the level is shaded")
    # A few may hide each other.
    before = wait_for("most to be drawn", lambda: found if 0.8 <= len(found := dots(page)) / BOTS <= 1 else None)
    print(f"ok: {len(before)} of {BOTS} players can be told apart")

    (left, top), (right, _) = metres_at(page, (400, 100)), metres_at(page, (900, 100))
    scale = (right - left) / 500

    def are_in_place() -> bool:
        drawn = [(left + (x - 400) * scale, top + (y - 100) * scale) for x, y in dots(page)]
        real = [(player["position"]["x"], player["position"]["z"]) for player in dev.players()]
        return bool(drawn) and all(min(math.dist(dot, player) for player in real) < 6 for dot in drawn)

    require(wait_for("dots to match positions", are_in_place), "each is within 6 m of a player that control reports")

    def have_moved() -> bool:
        return sum(min(math.dist(dot, old) for old in before) > 8 for dot in dots(page)) > BOTS / 2

    require(wait_for("players to move", have_moved), "players move")

    def do_glide() -> bool:
        frames, answers = page.evaluate(WATCH_FRAMES)
        return bool(frames > answers + 1)

    require(wait_for("players to glide", do_glide), "they glide: there are more different frames than answers")


def check_click(page: Page, dev: Dev) -> None:
    """A click on a dot shows that player."""

    # The dot may have walked on by the time of the click.
    def click() -> dict[str, str] | None:
        point = min(dots(page), key=lambda dot: math.dist(dot, (600, 400)), default=(600, 400))
        clicked = metres_at(page, point)
        page.mouse.click(*point)
        if not page.is_visible("#card"):
            return None
        shown = card(page)
        x, _, z = map(float, shown["Position"].split(","))
        return shown if math.dist(clicked, (x, z)) < 10 else None

    shown = wait_for("a click to show the player under it", click)
    player = dev.player(page.inner_text("#card-name"))
    require(shown["Character"] == str(player["character_id"]), "a click shows the player under it", shown)
    page.click("#close")
    expect(page.locator("#card")).to_be_hidden()


def check_moving_about(page: Page) -> None:
    """Zoom, pan and the map chooser."""
    here, there = (500, 300), (700, 400)

    def extent() -> float:
        return math.dist(metres_at(page, there), metres_at(page, here))

    def does_zoom() -> bool:
        page.click("#fit")
        whole, anchor = extent(), metres_at(page, here)
        page.mouse.wheel(0, -500)
        wait_for("the wheel to zoom", lambda: extent() < whole / 2)
        return math.dist(metres_at(page, here), anchor) < 0.5

    def does_pan() -> bool:
        anchor = metres_at(page, here)
        page.mouse.down()
        page.mouse.move(*there, steps=4)
        page.mouse.up()
        return math.dist(metres_at(page, there), anchor) < 0.5 and page.is_hidden("#card")

    # Each is tried again, since on a busy machine a notice can come and go, which resizes the map.
    require(wait_for("a zoom", does_zoom), "the wheel zooms about the pointer")
    require(wait_for("a pan", does_pan), "a drag pans")
    close = extent()
    page.click("#fit")
    whole = extent()
    require(math.isclose(whole / close, math.e, rel_tol=0.2), "Fit shows the whole level again")
    page.select_option("#chooser", "crypt")
    require(wait_for("an empty crypt", lambda: extent() < whole / 5 and not dots(page)), "the chooser changes the map")
    page.select_option("#chooser", "main")
