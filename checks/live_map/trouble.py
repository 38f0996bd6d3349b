"""When something is amiss, the page gives the real cause, and no old figure looks live."""

import json
import re
import signal
import socket

from loopback import Bench, get, require, stop
from playwright.sync_api import Page, expect
from postgres_server import postgres

from live_map.screen import card, choose
from live_map.world import Control, Dev, Person, person


def expect_old(page: Page, verdict: str | re.Pattern[str], claim: str) -> None:
    """The card gives the cause and the age, and rates nothing."""
    expect(page.locator("#verdict")).to_have_text(verdict)
    expect(page.locator("#age")).to_have_text(re.compile(r"Old figures, from \d+ (s|min) ago"))
    expect(page.locator("#card [data-tone=good]")).to_have_count(0)
    print(f"ok: figures are marked as old {claim}")


def expect_live(page: Page) -> None:
    """The page and the card are live."""
    expect(page.locator("#status")).to_have_text("Live")
    expect(page.locator("#age")).to_be_hidden()
    expect(page.locator("#notice")).to_be_hidden()


def check_server_ids(page: Page, dev: Dev) -> None:
    """The ids on the page are those that `admin` takes."""
    shown = page.locator("#zone-servers .code, #gateways .code").all_inner_texts()
    known = [server["id"] for server in dev.admin("servers")["servers"]]
    require(sorted(shown) == sorted(known), "each server's id is shown", shown)
    require([card(page)[row] for row in ("Server id", "Gateway id")] == shown, "the card has its player's two")
    dev.admin("cordon", shown[1])
    expect(page.locator("#gateways")).to_contain_text("cordoned")
    dev.admin("uncordon", shown[1])


def check_maintenance(page: Page, dev: Dev) -> None:
    """With a reason, which stays text, and with none."""
    for reason in ("<b>patch day</b>", ""):
        dev.admin("maintenance", "on", f"--reason={reason}")
        expect(page.locator("#maintenance")).to_contain_text(re.compile(f"Maintenance is on.*{reason}"))
        expect(page.locator("#maintenance")).to_be_in_viewport()
        dev.admin("maintenance", "off")
        expect(page.locator("#maintenance")).to_be_hidden()
    print("ok: maintenance is shown while it is on")


def check_ban(page: Page, ada: Person) -> None:
    """The chosen player is banned, and later returns."""
    expect_live(page)
    ada.control.admin("ban", ada.name)
    expect_old(page, "No longer in the world", "after a ban")
    ada.control.admin("unban", ada.name)
    with person(ada.control, ada.name):
        expect_live(page)
        print("ok: they are live again when the player returns")
        check_short_lists(page, ada.control)
        check_bad_network(page)


def check_short_lists(page: Page, control: Control) -> None:
    """Control's answer is altered, since a silent server's lease soon ends, and 20,000 players are too many."""
    live = json.loads(get(f"{control.url}map/live"))
    require(live["unlisted_players"] == 0 and "unreachable_server_ids" in live, "control says what its list lacks")
    server = card(page)["Server id"]
    page.route("**/map/live", lambda to: to.fulfill(json=live | {"players": [], "unreachable_server_ids": [server]}))
    expect_old(page, "Its zone server does not answer", "while a zone server is silent")
    expect(page.locator("#missing")).to_contain_text(server)
    page.route("**/map/live", lambda to: to.fulfill(json=live | {"players": [], "unlisted_players": 1234}))
    expect_old(page, "Not among the players that the map lists", "when the list is cut short")
    expect(page.locator("#player-count")).to_have_text("1,234")
    page.unroute("**/map/live")
    expect_live(page)


def check_bad_network(page: Page) -> None:
    """The fault is between the page and control."""
    page.route("**/map/live", lambda _: None)
    expect_old(page, "No news of this player", "while an answer does not come")
    page.route("**/map/live", lambda route: route.fulfill(status=403, body="<h1>Forbidden</h1>"))
    expect(page.locator("#notice")).to_contain_text("HTTP 403")
    require(page.is_hidden("#prompt"), "a proxy's refusal is not taken for control's")
    page.unroute("**/map/live")
    page.context.set_offline(True)
    expect(page.locator("#status")).to_have_text("Offline")
    page.context.set_offline(False)
    expect_live(page)


def check_host_name(page: Page, dev: Dev) -> None:
    """A browser takes every name under localhost for loopback."""
    page.goto(dev.url.replace("127.0.0.1", "control.localhost"))
    expect(page.locator("#status")).to_have_text("Host name refused")
    expect(page.locator("#notice")).to_contain_text("control.localhost")
    require(page.is_hidden("#prompt"), "a control with no key says why it refuses a host name")


def check_key(page: Page, dev: Dev) -> None:
    """The page asks for a key, says why it refuses one, and remembers the right one."""

    def give(key: str) -> None:
        page.fill("#key", key)
        page.press("#key", "Enter")

    first = dev.place.key
    expect(page.locator("#prompt")).to_be_visible()
    expect(page.locator("#refusal")).to_be_hidden()
    give("not-the-right-key")
    expect(page.locator("#refusal")).to_have_text("Refused: this key is not known.")
    give(dev.admin("create-key", "backend", "issue-tokens", key=first)["secret"])
    expect(page.locator("#refusal")).to_contain_text("lacks the role read")
    key = dev.admin("create-key", "support", "read", key=first)["secret"]
    give(key)
    expect(page.locator("#status")).to_have_text("Live")
    page.reload()
    expect(page.locator("#status")).to_have_text("Live")
    require(page.is_hidden("#prompt") and key not in page.url, "wrong keys are refused; a right one outlasts a reload")
    dev.admin("revoke-key", "support", key=first)
    expect(page.locator("#refusal")).to_contain_text("revoked")


def check_cluster(page: Page, place: Bench) -> None:
    """Services of their own, on PostgreSQL: the database stops, a zone server freezes, and the secret changes."""
    with postgres(place) as server:
        control, database = Control(place), server.url("postgres", "sslmode=require")
        place.environment |= {"TICKMESH_SECRET": place.key * 2}
        process = place.tickmesh("control", "control", database=database, **control.addresses)
        joining = {"control": control.grpc}
        zone = place.tickmesh("zone", "zone", database=database, grpc=place.address(), http=place.address(), **joining)
        place.tickmesh("gateway", "gateway", udp=place.address(socket.SOCK_DGRAM), http=place.address(), **joining)
        control.wait_until_ready()
        page.goto(control.url)
        with person(control, "Bo"):
            choose(page, "Bo")
            server.stop()
            expect(page.locator("#status")).to_have_text("Database is away")
            expect(page.locator("#notice")).to_contain_text("cannot reach its database")
            expect_old(page, "No news of this player", "while the database is away")
            server.start("primary")
            expect_live(page)

            zone.send_signal(signal.SIGSTOP)
            # The first lasts only until the server's lease ends.
            expect_old(page, re.compile("server does not answer|zone is not running"), "when a zone server freezes")

        server.sql("postgres", "UPDATE cluster_values SET value = 'another' WHERE name = 'secret'")
        expect(page.locator("#notice")).to_contain_text("cut over to another world or secret")
        stop(process)
        expect(page.locator("#status")).to_have_text("Control is away")
        expect_old(page, "No news of this player", "while control is away")
        server.stop()
        place.tickmesh("control", "control", database=database, **control.addresses)
        expect(page.locator("#status")).to_have_text("Control is starting")
        require("database" in page.inner_text("#notice"), "a control that starts without its database says so")
