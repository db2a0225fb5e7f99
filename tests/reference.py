"""The rules a second time, slowly and plainly, sharing nothing with the engine."""

from collections import Counter

RANKS = "6789TJQKA"
DECK = [rank + suit for suit in "cdhs" for rank in RANKS]


def in_order(cards):
    return tuple(sorted(cards, key=DECK.index))


class Reference:
    def __init__(self, game, players, deck, dealer, **rules):
        self.players = players
        self.max_moves = rules.get("max_moves", 1000)
        self.take = rules.get("take", [1, 3, "all"] if game == "kryt" else [3, 5, "all"])
        self.old_pile = rules.get("old_pile", "stays")
        self.hand_size = rules.get("hand_size", 3) if game == "kryt" else 0
        self.branches = Counter()
        self.hands = [[] for _ in range(players)]
        self.pile, self.removed, self.stock, self.known = [], [], [], set()
        self.mover, self.phase, self.moves = (dealer + 1) % players, "lead", 0
        self.outcome, self.blame = None, [0] * players

        dealt = players * self.hand_size if game == "kryt" else len(deck)
        for position, card in enumerate(deck[:dealt]):
            self.hands[(dealer + 1 + position) % players].append(card)
        if game == "kryt":
            self.turned = deck[dealt]
            self.stock = [*deck[dealt + 1 :], self.turned]
            self.trumps = [self.turned[1]] * players
        else:
            self.turned = None
            self.trumps = list(rules.get("trumps", "sdhc"[:players]))
            for owner, suit in enumerate(self.trumps):
                six = RANKS[-rules.get("ranks", 9)] + suit
                next(hand for hand in self.hands if six in hand).remove(six)
                self.hands[owner].append(six)
                self.known.add(six)

    def beats(self, card, seat):
        top = self.pile[-1]
        if card[1] == top[1]:
            return RANKS.index(card[0]) > RANKS.index(top[0])
        return card[1] == self.trumps[seat]

    def legal(self):
        if self.outcome:
            return ()
        hand = in_order(self.hands[self.mover])
        if self.phase == "respond":
            return (*(card for card in hand if self.beats(card, self.mover)), "take")
        return hand

    def play(self, move):
        hand, phase = self.hands[self.mover], self.phase
        self.moves += 1
        went_out_beating = False
        if move == "take":
            self.pick_up(hand)
            self.end_turn("respond" if self.pile else "lead")
        else:
            hand.remove(move)
            self.known.discard(move)
            self.pile.append(move)
            if phase == "respond" and hand:
                self.phase = "load"
            else:
                went_out_beating = phase == "respond"
                self.end_turn("lead" if went_out_beating else "respond")

        if self.outcome and self.moves == self.max_moves:
            self.branches["ends on the last move"] += 1
        if not self.outcome and self.moves == self.max_moves:
            self.branches[f"unfinished before {self.phase}"] += 1
            self.finish("unfinished", self.holders())
        if went_out_beating and not self.outcome:
            self.branches[f"old pile {self.old_pile}"] += 1
            if self.old_pile == "removed":
                self.removed, self.pile = self.removed + self.pile, []

    def pick_up(self, hand):
        top = self.pile[-1]
        kind = 0 if top[1] != self.trumps[self.mover] else 2 if top[0] == "A" else 1
        self.branches[["take plain", "take trump", "take ace"][kind]] += 1
        wanted = len(self.pile) if self.take[kind] == "all" else self.take[kind]
        if wanted > len(self.pile):
            self.branches["short pile"] += 1
        hand += self.pile[-wanted:]
        self.known.update(self.pile[-wanted:])
        self.pile = self.pile[:-wanted]

    def end_turn(self, phase):
        seat = self.mover
        while self.stock and len(self.hands[seat]) < self.hand_size:
            card = self.stock.pop(0)
            self.hands[seat].append(card)
            if card == self.turned:
                self.known.add(card)
                self.branches["turned card drawn"] += 1
        self.mover, self.phase = (seat + 1) % self.players, phase
        while not self.hands[self.mover]:
            self.mover = (self.mover + 1) % self.players
            self.branches["seat skipped"] += 1
        if len(self.holders()) == 1:
            last = self.hands[self.mover]
            if len(last) == 1 and self.beats(last[0], self.mover):
                self.branches[f"draw instead of {phase}"] += 1
                self.finish("draw", [seat, self.mover])
            else:
                self.finish("loss", [self.mover])

    def holders(self):
        return [seat for seat in range(self.players) if self.hands[seat]]

    def finish(self, outcome, blamed):
        self.branches[outcome] += 1
        self.outcome, self.phase, self.mover = outcome, "over", None
        for seat in blamed:
            self.blame[seat] = 1 / len(blamed)

    def rewards(self):
        if not self.outcome:
            return [0] * self.players
        return [(1 - self.players * blame) / (self.players - 1) for blame in self.blame]
