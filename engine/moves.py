"""The rules of play, for both games.

The mover leads any card, or responds to the top of the pile: by beating it and then loading any
card, or by taking. The last seat that holds cards loses. Nothing here checks its arguments.
"""

from ..support.jit import inlined, jit
from .bits import count, has, lowest, whole_suit
from .cards import ACE, NO_CARD, RANKS, TAKE
from .deal import draw
from .state import DRAW, LEAD, LOAD, LOSS, OVER, RESPOND, UNFINISHED, State


@jit
def beaters(top: int, trump: int) -> int:
    """The cards that beat `top`: higher ones of its suit, and trumps unless it is one."""
    suit = top // RANKS
    higher = whole_suit(suit) & -(2 << top)
    return higher if suit == trump else higher | whole_suit(trump)


@jit
def top_card(state: State) -> int:
    return int(state.pile[state.pile_size - 1])


@jit
def faced_card(state: State) -> int:
    """The card that the mover is to beat or take, or NO_CARD if it is not to respond."""
    return top_card(state) if state.phase == RESPOND else NO_CARD


@jit
def take_count(state: State, top: int, trump: int) -> int:
    """How many cards a seat with this trump takes when it faces `top`, from a deep pile."""
    if top // RANKS != trump:
        return int(state.take[0])
    return int(state.take[2] if top % RANKS == ACE else state.take[1])


@jit
def take_size(state: State) -> int:
    """How many cards the mover would pick up now."""
    if state.phase != RESPOND:
        return 0
    return int(min(take_count(state, top_card(state), state.trumps[state.mover]), state.pile_size))


@jit
def legal_actions(state: State) -> int:
    """The set of actions open to the mover."""
    if state.phase == OVER:
        return 0
    hand = int(state.hands[state.mover])
    if state.phase == RESPOND:
        return hand & beaters(top_card(state), state.trumps[state.mover]) | 1 << TAKE
    return hand


@jit
def next_seat(state: State, seat: int) -> int:
    """The first seat clockwise from `seat` that is not out."""
    later = state.holding & -(2 << seat)
    return lowest(later if later else state.holding)


@jit
def play(state: State, action: int) -> None:
    """Make one legal move."""
    state.moves += 1
    if action == TAKE:
        _take(state)
        _end_turn(state, RESPOND if state.pile_size else LEAD)
    else:
        state.hands[state.mover] &= ~(1 << action)
        state.known &= ~(1 << action)
        state.pile[state.pile_size] = action
        state.pile_size += 1
        if state.phase != RESPOND:
            _end_turn(state, RESPOND)
        elif state.hands[state.mover]:
            state.phase = LOAD
        else:
            _end_turn(state, LEAD)
    if state.phase != OVER and state.moves >= state.max_moves:
        _finish(state, UNFINISHED, state.holding)
    if state.phase == LEAD and state.remove_old_pile:
        state.removed |= _lift(state, state.pile_size)


@jit
def play_to_choice(state: State, action: int) -> None:
    """Make one legal move, and then every move that is forced."""
    play(state, action)
    while count(legal_actions(state)) == 1:
        play(state, lowest(legal_actions(state)))


@jit
def _lift(state: State, size: int) -> int:
    """Remove this many cards from the top of the pile, and return them as a set."""
    cards = 0
    for _ in range(size):
        cards |= 1 << top_card(state)
        state.pile_size -= 1
    return cards


@jit
def _take(state: State) -> None:
    cards = _lift(state, take_size(state))
    state.hands[state.mover] |= cards
    state.known |= cards


@inlined
def _end_turn(state: State, next_phase: int) -> None:
    seat = state.mover
    while state.stock_size and count(state.hands[seat]) < state.hand_size:
        state.hands[seat] |= 1 << draw(state)
        if not state.stock_size:
            state.known |= 1 << state.turned
    if not state.hands[seat]:
        state.holding &= ~(1 << seat)

    state.mover = next_seat(state, seat)
    state.phase = next_phase
    if count(state.holding) == 1:
        hand = state.hands[state.mover]
        if count(hand) == 1 and hand & beaters(top_card(state), state.trumps[state.mover]):
            _finish(state, DRAW, state.holding | 1 << seat)
        else:
            _finish(state, LOSS, state.holding)


@jit
def _finish(state: State, outcome: int, blamed: int) -> None:
    state.phase = OVER
    state.outcome = outcome
    state.blamed = blamed


@jit
def reward(state: State, seat: int) -> float:
    """What a seat is paid, given that the game is over or that the seat is out."""
    return reward_for(blame(state, seat), state.players)


@jit
def reward_for(share: float, players: int) -> float:
    """The reward for a share of the blame."""
    return (1 - players * share) / (players - 1)


@jit
def blame_for(value: float, players: int) -> float:
    """The share of the blame that an expected reward stands for. A network's may overshoot."""
    return min(max((1 - (players - 1) * value) / players, 0.0), 1.0)


@jit
def blame(state: State, seat: int) -> float:
    """A seat's share of the game's one unit of blame."""
    return 1 / count(state.blamed) if has(state.blamed, seat) else 0.0


@jit
def next_dealer(state: State) -> int:
    """Who deals next in a series: the loser if there is one, or else the same seat."""
    return int(lowest(state.blamed) if state.outcome == LOSS else state.dealer)
