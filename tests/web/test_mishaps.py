"""Stray keys, lost replies and tabs that are behind. Nothing is played or lost by accident."""

import pytest
from helpers import positions
from playwright.sync_api import expect

import kozyri


@pytest.fixture
def sit(page, visit, server):
    """Opens a game against an agent that waits. Returns a function that asks the server for it."""

    def at(game, screen="play", pace=99999):
        page.evaluate(f"localStorage.setItem('pace', '{pace}')")
        name = server.plant(game, None, "greedy")
        visit(f"{screen}/{name}")
        return lambda path="", body=None: server.ask(f"games/{name}{path}", body)

    return at


def responding():
    games = positions("svoi", 2, 0)
    return next(g for g in games if len(g.history) > 4 and (g.mover, g.phase) == (0, "respond"))


def ended_by_a_take():
    moves = responding().history
    game = kozyri.Game("svoi", 2, seed=0, max_moves=len(moves) + 1)
    for move in (*moves, "take"):
        game.play(move)
    return game


def elsewhere(ask, action, **more):
    ask(f"/{action}", {"revision": ask()["revision"], **more})


def come_to_the_front(page):
    page.evaluate("dispatchEvent(new Event('focus'))")


def focused(page):
    return page.locator(":focus")


def test_letters_in_a_menu_belong_to_it(page, sit):
    ask = sit(responding())
    page.get_by_label("Pace").focus()
    page.keyboard.type("fast thu")
    page.keyboard.press("Escape")
    expect(page.get_by_label("Pace")).to_have_value("300")
    page.get_by_role("button", name="Hint").click()  # It is answered after all that came before.
    expect(page.locator(".remark")).to_contain_text("Search would")
    assert ask()["revision"] == 0


def test_enter_does_not_undo_a_finished_game_and_the_keyboard_keeps_its_place(page, sit):
    ask = sit(ended_by_a_take())
    page.get_by_role("button", name="Undo").click()
    page.get_by_role("button", name="Take").dispatch_event("click")  # The focus stays on Undo.
    expect(focused(page)).to_have_text("Unfinished.")
    for key in ("Enter", "Tab"):
        page.keyboard.press(key)
    expect(focused(page)).to_have_text("Next game")
    assert ask()["position"]["outcome"]

    page.get_by_role("button", name="Review").click()
    page.get_by_label("View").focus()
    page.keyboard.press("ArrowDown")
    expect(page.locator(".near .name")).to_have_text("greedy")
    expect(page.get_by_label("View")).to_be_focused()
    page.get_by_role("link", name="Back to series").click()
    expect(page.get_by_role("button", name="Next game")).to_be_visible()


def test_lost_reply_is_made_good_and_never_blamed_on_another_tab(page, sit):
    game = responding()
    sit(game)
    moves, notice = page.locator(".moves li"), page.locator("#notice")

    def lose_reply(route):
        route.fetch()
        route.abort()

    page.route("**/move", lambda route: route.abort(), times=1)
    page.keyboard.press("t")
    expect(notice).to_contain_text("did not get that")
    page.route("**/move", lose_reply, times=1)
    page.keyboard.press("t")
    expect(moves).to_have_count(len(game.history) + 1)

    page.route("**/api/**", lose_reply, times=2)  # The page cannot find out what happened, either.
    page.keyboard.press("u")
    expect(notice).to_contain_text("does not answer")
    page.keyboard.press("u")
    expect(notice).to_contain_text("An earlier reply was lost")
    expect(moves).to_have_count(len(game.history))


def test_hint_that_fails_stops_waiting_and_can_be_tried_again(page, sit):
    sit(responding())
    page.route("**/hint", lambda route: route.abort(), times=1)
    page.keyboard.press("h")
    expect(page.locator("#notice")).to_contain_text("does not answer")
    expect(page.locator(".remark")).to_have_count(0)
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".remark")).to_contain_text("Search would")


def test_tab_catches_up_in_front_and_the_click_that_brought_it_there_plays_nothing(page, sit):
    ask = sit(game := responding())
    elsewhere(ask, "undo")
    page.get_by_role("button", name="Undo").hover()
    page.mouse.down()
    come_to_the_front(page)
    expect(page.locator(".moves li")).not_to_have_count(len(game.history))
    page.mouse.up()
    expect(page.locator("#notice")).to_contain_text("that press did nothing")
    assert ask()["revision"] == 1


def test_review_that_is_behind_refuses_a_download_and_then_catches_up(page, sit):
    ask = sit(ended_by_a_take(), "study")
    expect(page.get_by_text("analysed", exact=True)).to_be_visible()
    elsewhere(ask, "undo")
    page.get_by_role("link", name="Download").click()
    expect(page.locator("#notice")).to_contain_text("Nothing was downloaded. This game has changed")
    come_to_the_front(page)
    expect(page.get_by_role("button", name="Hint")).to_be_visible()


def test_theme_is_set_before_anything_can_be_painted(page, visit):
    visit()
    page.get_by_role("button", name="Light / dark").click()
    page.route("**/main.js", lambda route: route.fulfill(body="", content_type="text/javascript"))
    page.reload()
    scheme = page.evaluate("getComputedStyle(document.body).colorScheme")
    page.unroute("**/main.js")
    page.evaluate("localStorage.removeItem('theme')")
    page.reload()
    assert scheme == "dark"
