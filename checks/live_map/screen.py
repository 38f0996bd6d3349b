"""Reads the page. It has no hooks for tests: players are found by their pixels, as a person finds them."""

import re

from loopback import wait_for
from playwright.sync_api import Page, expect

Point = tuple[float, float]

# The middle of each solid patch that has the colour of a server in the legend.
FIND_DOTS = """() => {
  const canvas = document.getElementById("players"), { width, height } = canvas;
  const pixels = new Uint32Array(canvas.getContext("2d").getImageData(0, 0, width, height).data.buffer);
  const colours = [...document.querySelectorAll("#zone-servers .row")].map((row) => {
    const channels = getComputedStyle(row).borderLeftColor.match(/\\d+/g);
    return new Uint32Array(Uint8Array.from([...channels, 255]).buffer)[0];
  });
  const dots = [];
  pixels.forEach((pixel, at) => {
    if (!colours.includes(pixel) || [-1, 1, -width, width].some((to) => pixels[at + to] !== pixel)) return;
    const [x, y] = [at % width, Math.floor(at / width)];
    if (!dots.some((dot) => Math.hypot(dot[0] - x, dot[1] - y) < 7 * devicePixelRatio)) dots.push([x, y + 2]);
  });
  const { left, top } = canvas.getBoundingClientRect();
  return dots.map(([x, y]) => [left + x / devicePixelRatio, top + y / devicePixelRatio]);
}"""
# The middle of the white ring around the chosen player, if all of that is in the window with nothing over it.
FIND_RING = """async () => {
  // A change of size takes effect between two frames.
  for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
  const canvas = document.getElementById("players"), { width, height } = canvas, ratio = devicePixelRatio;
  const pixels = new Uint32Array(canvas.getContext("2d").getImageData(0, 0, width, height).data.buffer);
  const around = (x, y, radius) => [...Array(12).keys()].map((hour) =>
    [x + radius * Math.cos(hour * Math.PI / 6), y + radius * Math.sin(hour * Math.PI / 6)]);
  const isWhite = ([x, y]) => [0, 8, 16, 24].every((shift) =>
    (pixels[Math.round(y) * width + Math.round(x)] >>> shift & 255) > 215);
  const { left, top } = canvas.getBoundingClientRect();
  for (let at = pixels.indexOf(0xffffffff); at >= 0; at = pixels.indexOf(0xffffffff, at + 1)) {
    const [x, y] = [at % width + 10.5 * ratio, Math.floor(at / width)];
    const rings = [9.5, 10.5, 11.5].map((radius) => around(x, y, radius * ratio));
    if (!rings[0].every((_, hour) => rings.some((ring) => isWhite(ring[hour])))) continue;
    const middle = [left + x / ratio, top + y / ratio];
    return around(...middle, 11).every((point) => document.elementFromPoint(...point) === canvas) ? middle : null;
  }
  return null;
}"""


def dots(page: Page) -> list[Point]:
    """Where players are drawn, in the window's coordinates."""
    return [(x, y) for x, y in page.evaluate(FIND_DOTS)]


def ring(page: Page) -> Point | None:
    """Where the chosen player is, if it can be seen."""
    found = page.evaluate(FIND_RING)
    return (found[0], found[1]) if found else None


def pixels_per_metre(page: Page) -> float:
    """Reads the scale bar, once it has been drawn again."""
    read = """async () => {
      for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
      const bar = document.getElementById("scale");
      return parseFloat(bar.style.width) / parseFloat(bar.textContent);
    }"""
    return float(page.evaluate(read))


def metres_at(page: Page, point: Point) -> Point:
    """Points at a place, and reads its coordinates off the page."""
    page.mouse.move(*point)
    x, z = re.findall(r"-?[\d.]+", page.inner_text("#pointer"))
    return float(x), float(z)


def card(page: Page) -> dict[str, str]:
    """The rows of the chosen player's card."""
    labels, values = (page.locator(f"#card .{part}").all_text_contents() for part in ("label", "value"))
    return dict(zip(labels, values, strict=True))


def choose(page: Page, name: str) -> None:
    """Chooses a player by searching for it."""
    page.fill("#search", name)
    wait_for(f"{name} to be found", lambda: matches(page)[:1] == [name])
    page.press("#search", "Enter")
    expect(page.locator("#card-name")).to_have_text(name)


def matches(page: Page) -> list[str]:
    """The names that the search has found."""
    return page.locator("#matches .label").all_text_contents()
