"""The page in a real browser."""

import re

import pytest
from helpers import positions
from playwright.sync_api import expect

import kozyri

expect.set_options(timeout=120_000)


@pytest.fixture
def page(browser, server):
    context, faults = browser.new_context(reduced_motion="reduce"), []
    context.add_init_script("location.host && localStorage.setItem('pace', '0')")
    context.set_default_timeout(120_000)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda r: r.url.startswith(server.url) or faults.append(r.url))
    page = context.new_page()
    page.goto(server.url)
    yield page
    context.close()
    assert not faults


def deal(page, game, *seats, **rules):
    page.get_by_text("Choose the table yourself").click()
    page.get_by_label(re.compile("^Game")).select_option(game)
    page.get_by_label("Players").select_option(str(len(seats)))
    for seat, agent in enumerate(seats):
        page.locator("[name=seat]").nth(seat).select_option(agent)
    for name, value in rules.items():
        page.locator(f"[name={name}]").fill(str(value))
    page.get_by_role("button", name="Deal").click()
    page.wait_for_selector(".board")


def key_move(page):
    """Play whatever has the focus, and wait to be asked again. Returns whether the game goes on."""
    moves = page.locator(".moves li").count()
    page.keyboard.press("Enter")
    page.wait_for_selector(f".moves li >> nth={moves}", state="attached")
    page.wait_for_selector(".prompt.yours")
    return not page.get_by_role("button", name="Next game").count()


def test_whole_game_by_keyboard_then_its_review_and_the_next_game(page):
    deal(page, "kryt", "", "greedy", ranks=3, max_moves=40)
    expect(page.locator(".prompt h1")).to_have_text("Lead any card.")
    page.keyboard.press("t")
    expect(page.locator(".remark")).to_contain_text("cannot take")
    page.keyboard.press("h")
    expect(page.locator(".remark")).to_contain_text("Search would play")
    while key_move(page):
        pass
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    record = kozyri.Record.load(download.value.path())
    expect(page.locator(".moves li")).to_have_count(len(record.moves))
    loser = record.game().loser
    losses = [str(int(seat == loser)) for seat in range(2)]
    expect(page.locator("aside td:last-child")).to_have_text(losses)

    page.get_by_role("button", name="Review").click()
    expect(page.get_by_text("analysed")).to_be_visible()
    expect(page.locator(".opinion table")).to_contain_text("played")
    page.keyboard.press("End")
    expect(page.get_by_role("button", name="Play on")).to_be_disabled()
    page.go_back()
    page.get_by_role("button", name="Next game").click()
    expect(page.get_by_text(f"dealer: {'you' if loser == 0 else 'greedy'}")).to_be_visible()
    expect(page.get_by_role("heading", name="Game 2")).to_be_visible()


def test_uploaded_record_is_studied_and_played_on_and_its_names_stay_text(page):
    *_, game = positions("svoi", 3, 0, ranks=3, max_moves=8)
    name = "<img src=x onerror=alert(1)>"
    kozyri.Record.of(game, [name, "b", "c"]).save("game.json")
    page.locator("[type=file]").set_input_files({"name": "a.json", "mimeType": "", "buffer": b"no"})
    expect(page.get_by_role("alert")).to_contain_text("not a game record")
    page.locator("[type=file]").set_input_files("game.json")
    expect(page.locator(".near .name")).to_have_text(name)
    assert page.locator("main img").count() == page.locator(".back").count() == 0
    page.get_by_label("View").select_option("1")
    expect(page.locator(".far .back").first).to_be_attached()
    page.get_by_label("moves made").fill("3")
    page.get_by_role("button", name="Play on").click()
    expect(page.get_by_role("button", name="Hint")).to_be_enabled()
    expect(page.locator(".moves li")).to_have_count(3)


def test_agents_are_watched_at_a_table_of_eleven_on_a_phone(page):
    page.set_viewport_size({"width": 375, "height": 720})
    deal(page, "kryt", *["counter"] * 11, max_moves=25)
    expect(page.get_by_role("button", name="Next game")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_stale_tab_reload_and_restart_lose_nothing(page, server):
    deal(page, "svoi", "", "mine.py:Moody")
    other = page.context.new_page()
    other.goto(page.url)
    other.wait_for_selector(".card.legal")
    key_move(page)
    table = page.locator(".board").inner_text()
    other.locator(".card.legal").first.click()
    expect(other.get_by_role("alert")).to_contain_text("another tab")
    expect(other.locator(".board")).to_have_text(table, use_inner_text=True)

    server.kill()
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    server.start("mine.py:Moody")
    page.get_by_role("button", name="Try again").click()
    page.reload()
    expect(page.locator(".board")).to_have_text(table, use_inner_text=True)
    assert key_move(page)
