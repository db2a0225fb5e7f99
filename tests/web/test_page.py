"""The page in a real browser."""

import re
from pathlib import Path

from helpers import positions
from playwright.sync_api import expect

import kozyri
from kozyri.play.web.access import link_to
from kozyri.play.web.saved import GameStore


def press(page, name):
    page.get_by_role("button", name=name).click()


def first(table, condition, **rules):
    games = (game for seed in range(100) for game in positions(*table, seed, **rules))
    return next(filter(condition, games))


def thrown_game():
    game = kozyri.Game("svoi", 2, ranks=2, deck="Kc Ac Kd Ad Kh Ah Ks As", max_moves=7)
    for move in ("Kc", "take", "Kh", "Ah", "Kc", "take"):  # Ks would have beaten Kc, and gone out
        game.play(move)
    game.play(game.legal_moves[0])
    return game


def key_move(page):
    """Play the first card or take, and wait to be asked again. Returns whether the game goes on."""
    moves = page.locator(".moves li").count()
    for key in ("ArrowRight", "Enter") if page.locator(".card.legal").count() else ("t",):
        page.keyboard.press(key)
    page.wait_for_selector(f".moves li >> nth={moves}", state="attached")
    page.wait_for_selector(".prompt.yours")
    return not page.get_by_role("button", name="Next game").count()


def downloaded(page, link):
    with page.expect_download() as download:
        link.click()
    return kozyri.Record.load(download.value.path())


def test_form_keeps_its_choices_and_a_game_by_keyboard_is_kept_after_the_next_begins(page, visit):
    visit()
    expect(page.get_by_label("3 opponents")).to_have_value("level:1")
    page.get_by_text("Choose the table yourself").click()
    page.get_by_label("Seat 1").select_option("greedy")
    page.get_by_label("Players").select_option("4")
    assert [seat.input_value() for seat in page.locator("[name=seat]").all()] == [""] + [
        "greedy"
    ] * 3
    page.get_by_label("Ranks").fill("3")
    page.get_by_label("Move limit").fill("8")
    press(page, "Deal")
    expect(page.locator("form .mistake")).to_contain_text("take 13 cards, and the deck has 12")
    page.get_by_label("Players").select_option("2")
    press(page, "Deal")

    expect(page.locator(".prompt h1")).to_have_text("Lead any card.")
    page.go_back()
    for label, value in (("Seat 1", "greedy"), ("Ranks", "3")):
        expect(page.get_by_label(label)).to_be_visible()
        expect(page.get_by_label(label)).to_have_value(value)
    page.go_forward()
    expect(page.locator(".prompt h1")).to_have_text("Lead any card.")
    russian_t = {"type": "keyDown", "key": "\u0435", "code": "KeyT"}
    page.context.new_cdp_session(page).send("Input.dispatchKeyEvent", russian_t)
    expect(page.locator(".remark")).to_contain_text("cannot take")
    while key_move(page):
        pass
    page.keyboard.press("Enter")
    record = downloaded(page, page.get_by_role("link", name="Download"))
    expect(page.locator(".moves li")).to_have_count(len(record.moves))
    losses = [str(int(seat == record.game().loser)) for seat in range(2)]
    expect(page.locator(".score td:last-child")).to_have_text(losses)
    press(page, "Next game")
    expect(page.get_by_role("heading", name="Game 2")).to_be_visible()

    visit()
    rows = page.locator(".games > li")
    count = rows.count()
    expect(rows.first).to_contain_text(
        re.compile(r"against greedy.*\d:\d\d.*Game 2: in play.*of 1")
    )
    rows.first.get_by_text("Review or download").click()
    assert downloaded(page, rows.first.get_by_role("link", name="Download")) == record
    rows.first.get_by_role("link", name="Review").click()
    expect(page.locator(".study .moves li")).to_have_count(len(record.moves))
    page.go_back()
    expect(rows).to_have_count(count)


def test_review_has_one_set_of_figures_and_sets_the_costliest_move_as_an_exercise(
    page, visit, server
):
    visit(f"study/{server.plant(thrown_game(), None, 'greedy', played_by=('other',) * 5)}")
    forward = page.get_by_role("button", name="Forward")
    place = forward.bounding_box()
    expect(page.get_by_text("analysed", exact=True)).to_be_visible()
    expect(page.locator(".costly li")).to_have_text([re.compile("you take")])
    page.locator(".costly button").first.click()
    expect(page.locator(".figures .made")).to_contain_text("take played")
    made, best = re.findall(r"\d+%", page.locator(".prompt p").inner_text())
    expect(page.locator(".figures td:nth-child(2)").first).to_have_text(best)
    expect(page.locator(".figures .made td:nth-child(2)")).to_have_text(made)
    cost = int(made[:-1]) - int(best[:-1])
    expect(page.locator(".costly .cost").first).to_have_text(f"blunder +{cost}")
    assert forward.bounding_box() == place

    press(page, "Try them again")
    page.wait_for_url(re.compile("practise"))
    page.reload()
    expect(page.locator(".prompt")).to_contain_text("Exercise 1 of")
    assert page.locator(".figures, .marked").count() == 0
    page.keyboard.press("t")
    expect(page.locator(".remark")).to_contain_text(
        f"move of the game, with an expected blame of {made}"
    )
    page.locator(".hand [data-card=Ks]").click()
    expect(page.locator(".remark")).to_contain_text(
        re.compile(f"Well found: the best.*{best}.*{made}")
    )


def test_exercises_start_at_the_chosen_move_and_go_round_with_none_skipped(page, visit, server):
    *_, game = positions("svoi", 2, 3, ranks=3, max_moves=40)
    visit(f"study/{server.plant(game, None, 'greedy')}")
    expect(page.get_by_text("analysed", exact=True)).to_be_visible()
    listed = [row.get_attribute("value") for row in page.locator(".costly li").all()]
    worst = str(kozyri.review(game, seat=0)).partition("Players")[0]
    assert listed == re.findall(r"player_0 +(\d+)", worst) and len(listed) > 2

    page.locator(".costly button").nth(1).click()
    press(page, "Try them again")
    for number in listed[1:]:
        expect(page.locator(".prompt")).to_contain_text(f"Move {number} of")
        page.get_by_role("button", name="Next").dblclick()
    expect(page.locator(".prompt")).to_contain_text(f"Move {listed[0]} of")
    press(page, "Finish")


def test_play_on_keeps_the_persons_seat_when_a_rival_is_to_move(page, visit, server):
    page.evaluate("localStorage.setItem('pace', '99999')")
    game = thrown_game()
    visit(f"study/{server.plant(game, None, 'greedy')}/1")
    press(page, "Play on as yourself")
    expect(page.locator(".prompt h1")).to_have_text("greedy is to respond.")
    hand = [card.get_attribute("data-card") for card in page.locator(".hand .card").all()]
    assert set(hand) == set(kozyri.Record.of(game).game(1).hands[0])


def test_upload_asks_for_a_seat_and_keeps_it_and_its_names_stay_text(page, visit):
    visit()
    *_, game = positions("svoi", 3, 0, ranks=3, max_moves=8)
    name = "<img src=x onerror=alert(1)>"
    kozyri.Record.of(game, [name, "b", "c"]).save("game.json")
    picture = {"name": "a.png", "mimeType": "", "buffer": b"\x89PNG\r\n\x1a\n" + bytes(range(256))}
    page.locator("[type=file]").set_input_files(picture)
    expect(page.get_by_role("alert")).to_contain_text("not a game record")
    page.locator("[type=file]").set_input_files("game.json")
    expect(page.get_by_text("Whose cards")).to_be_visible()
    assert page.locator("main .card").count() == 0
    press(page, name)
    expect(page.locator(".near .name")).to_have_text(name)
    assert page.locator("main img").count() == 0 < page.locator(".back").count()

    page.get_by_label("View").select_option("1")
    expect(page.locator(".near .name")).to_have_text("b")
    page.get_by_label("moves made").fill("3")
    page.wait_for_url(re.compile(r"/3\?"))
    page.reload()
    expect(page.locator(".near .name")).to_have_text("b")
    press(page, "Play on as b")
    expect(page.get_by_text("You play on after move 3, in the seat of b.")).to_be_visible()
    movers = [[name, "b", "c"][seat] for seat in game.movers[:3]]
    assert page.locator(".moves .name").all_text_contents()[:3] == movers
    visit()
    expect(page.locator(".games > li").first).to_contain_text("played on after move 3")


def test_card_is_played_while_a_hint_is_worked_out(page, visit, server):
    page.evaluate("localStorage.setItem('pace', '99999')")
    visit(f"play/{server.plant(kozyri.Game('kryt', seed=0), None, 'greedy')}")
    held = []
    page.route("**/hint", lambda route: held.append(route), times=1)
    press(page, "Hint")
    expect(page.locator(".remark")).to_contain_text("Working out")
    page.locator(".card.legal").first.click()
    expect(page.locator(".moves li")).to_have_count(1)
    with page.expect_response("**/hint"):
        held[0].continue_()
    press(page, "Undo")
    expect(page.locator(".prompt h1")).to_have_text("Lead any card.")
    expect(page.locator("#notice")).to_be_empty()


def test_pause_outlasts_a_reload_and_the_list_of_moves_stays_where_it_is_read(page, visit, server):
    page.evaluate("localStorage.setItem('pace', '99999')")
    game = first(("svoi", 2), lambda game: len(game.history) == 60)
    visit(f"play/{server.plant(game, 'random', 'random')}")
    press(page, "Pause")
    page.reload()
    expect(page.get_by_role("button", name="Go on")).to_be_visible()
    expect(page.locator(".moves li").last).to_be_in_viewport()
    page.locator(".moves").evaluate("list => list.scrollTop = 100")
    press(page, "One move")
    expect(page.locator(".moves li")).to_have_count(61)
    assert page.locator(".moves").evaluate("list => list.scrollTop") == 100


def test_gliding_card_catches_no_press(page, visit, server):
    page.evaluate("localStorage.setItem('pace', '99999')")
    visit(f"play/{server.plant(kozyri.Game('svoi', 2, seed=0), None, 'greedy')}")
    page.emulate_media(reduced_motion="no-preference")
    page.evaluate("""() => {
        const animate = Element.prototype.animate;
        Element.prototype.animate = function (...how) { animate.apply(this, how).pause(); };
    }""")
    page.locator(".card.legal").last.click()
    page.wait_for_selector(".pile .card")
    covered = page.evaluate("""() => Array.from({length: 45}, (_, step) => {
        for (const animation of document.getAnimations()) animation.currentTime = 10 * step;
        const { x, y } = document.querySelector(".pile .card").getBoundingClientRect();
        return document.elementFromPoint(x + 20, y + 20).closest(".pile .card");
    }).filter(Boolean).length""")
    gliding = page.evaluate("document.getAnimations().length")
    page.emulate_media(reduced_motion="reduce")
    page.reload()
    assert (gliding, covered) == (1, 0)


def test_one_click_skips_to_the_result_once_the_person_is_out(page, visit, server):
    page.evaluate("localStorage.setItem('pace', '99999')")
    game = first(("kryt", 5), lambda game: not game.hands[0] and not game.over)
    visit(f"play/{server.plant(game, None, *['counter'] * 4)}")
    press(page, "Skip to the result")
    expect(page.get_by_role("button", name="Next game")).to_be_visible()


def test_long_names_show_where_they_differ_on_a_phone(page, visit, server):
    page.set_viewport_size({"width": 390, "height": 720})
    runs = [f"runs/a-long-sweep/lr=0.001/seed-{n}/checkpoints/000001000000" for n in (1, 2, 3)]
    record = kozyri.Record.of(first(("kryt", 3), lambda game: game.history), runs)
    visit(f"study/{GameStore(server.folder / 'games', False).add_record(record).id}/1?seat=0")
    for seat, own in enumerate(page.locator(".far .own").all(), 2):
        assert own.text_content().startswith(f"seed-{seat}")
        assert own.bounding_box()["width"] > 80


def test_rules_open_at_the_top_on_the_game_at_hand_with_its_cards(page, visit, server):
    visit(
        f"play/{server.plant(kozyri.Game('svoi', 2, ranks=3, trumps=['h', 's']), None, 'greedy')}"
    )
    for _ in range(2):
        press(page, "Rules")
        expect(page.get_by_role("heading", name="The aim")).to_be_in_viewport()
        expect(page.locator("dialog")).to_contain_text(re.compile("Svoi.*12 cards.*are hearts"))
        assert page.locator("dialog .card").count() > 3
        assert not re.search(r"\b[6-9TJQKA][cdhs]\b", page.locator("dialog").inner_text())
        page.locator("dialog").evaluate("dialog => dialog.scrollTop = 9999")
        press(page, "Close")


def test_stale_tab_reload_and_restart_lose_nothing(page, visit, server):
    visit(f"play/{server.plant(kozyri.Game('svoi', 2, seed=0), None, 'mine.py:Moody')}")
    with page.context.new_page() as other:
        other.goto(page.url)
        other.wait_for_selector(".card.legal")
        key_move(page)
        table = page.locator(".board").inner_text()
        other.locator(".card.legal").first.dispatch_event("click")  # before it can catch up
        expect(other.get_by_role("alert")).to_contain_text("another tab")
        expect(other.locator(".board")).to_have_text(table, use_inner_text=True)

    server.kill()
    press(page, "Undo")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    server.start()
    press(page, "Try again")
    page.reload()
    expect(page.locator(".board")).to_have_text(table, use_inner_text=True)
    assert key_move(page)


def test_next_level_is_offered_after_good_games_and_a_rating_after_ten(page, visit, server):
    won = first(("svoi", 3), lambda game: game.loser)
    for _ in range(10):
        name = server.plant(won, None, "level:1", "level:1")
    visit()
    expect(page.locator(".standing")).to_contain_text(re.compile(r"Try level 2.*is level \d\.\d"))
    visit(f"play/{name}")
    page.keyboard.press("t")
    expect(page.locator(".prompt")).to_contain_text(re.compile("loses.*is over.*lost 0 of"))
    press(page, "Try level 2")
    expect(page.locator(".far .name")).to_have_text(["level 2 (1)", "level 2 (2)"])


def test_file_that_the_browser_is_given_leads_to_the_page(browser, server):
    with browser.new_context() as stranger:
        page = stranger.new_page()
        assert page.goto(server.url).status == 403
        page.goto(link_to(server.address, Path()))
        expect(page.locator("#screen button").first).to_be_visible()
        assert page.url == server.url
