#!/usr/bin/env python3
"""Drives the live map in headless Chromium.

Needs playwright, libtickmesh_client.so beside the binary, and chromium, openssl and PostgreSQL's programs on PATH.
"""

import argparse
from urllib.parse import urlsplit

from live_map import drawing, finding, following, phone, trouble
from live_map.screen import choose
from live_map.world import Dev, person
from loopback import Bench, bench, program, require, stop
from playwright.sync_api import Browser, Page, Request, expect, sync_playwright

# Keeps Chromium from calling anything but the page.
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# Only a failure waits this long, so it allows for an overloaded machine.
PATIENCE_MS = 90_000


def watch(page: Page, faults: list[object]) -> Page:
    """Notes whatever a page must never do."""

    def note_request(request: Request) -> None:
        if request.method != "GET" or urlsplit(request.url).hostname not in ("127.0.0.1", "control.localhost"):
            faults.append(request)

    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("console", lambda line: faults.append(line.text) if "Content Security Policy" in line.text else None)
    page.on("request", note_request)
    return page


def check(place: Bench, browser: Browser, screenshot: str | None) -> None:
    """Looks at a world with no key, which then comes back with one; and at a cluster whose parts fail."""
    faults: list[object] = []
    dev = Dev(place)
    process = dev.start(bots=drawing.BOTS)
    page = watch(browser.new_page(viewport=following.DESKTOP), faults)
    page.goto(dev.url)
    drawing.check_drawing(page, dev)
    drawing.check_click(page, dev)
    drawing.check_moving_about(page)

    with person(dev, "Adá") as ada:
        finding.check_search(page, dev, ada)
        following.check_following(page, ada)
        following.check_instances(page, ada)
        trouble.check_host_name(page, dev)

        small = browser.new_page(viewport=phone.PHONE, device_scale_factor=2, is_mobile=True, has_touch=True)
        watch(small, faults).goto(dev.url)
        phone.check_phone(small, ada)
        trouble.check_maintenance(small, dev)
        small.close()

        page.goto(dev.url)
        finding.check_bad_link(page, dev)
        choose(page, ada.name)
        if screenshot:
            page.screenshot(path=screenshot)
        trouble.check_server_ids(page, dev)
        trouble.check_ban(page, ada)

    stop(process)
    expect(page.locator("#status")).to_have_text("Control is away")
    process = dev.start(api_key=place.key)
    trouble.check_key(page, dev)
    stop(process)
    trouble.check_cluster(page, place)
    require(not faults, "no script failed, and every request was a GET to control", faults)


def main() -> None:
    """Runs the check in a new browser."""
    parser = argparse.ArgumentParser(description="Drives the live map in headless Chromium.")
    parser.add_argument("binary", help="the tickmesh program")
    parser.add_argument("--screenshot", metavar="FILE", help="save a picture of the page")
    arguments = parser.parse_args()
    chromium = program("chromium")
    with sync_playwright() as playwright, bench(arguments.binary, limit_s=900) as place:
        expect.set_options(timeout=PATIENCE_MS)
        check(place, playwright.chromium.launch(executable_path=chromium, args=QUIET), arguments.screenshot)


if __name__ == "__main__":
    main()
