"""`start_from`: the weights that a new run begins with."""

from pathlib import Path

from ..agents.base import check_table
from ..agents.encodings import seat_slots
from ..agents.locate import champion_tables, find_champion, find_checkpoint, generations
from ..agents.modules import Network, can_grow, grown, load_network
from ..agents.networks import Checkpoint
from ..agents.specs import champion_path
from ..engine.rules import Rules
from ..support.errors import KozyriError
from .config import Config


def start_from(ours: Network, config: Config) -> None:
    """Take over a network of the same shape, or grow a smaller one into ours."""
    spec, table, players = str(config.start_from), config.table, config.start_players
    if players not in (None, table.players):
        try:
            table = Rules.of(table.game, players)
        except KozyriError as error:
            raise KozyriError(f"start_players: {error}") from None
    for path in _candidates(spec, table):
        checkpoint = Checkpoint.load(path)
        check_table(spec, "trained", checkpoint.home_for(table), table)
        if seat_slots(
            ours.architecture.encoding, table.players
        ) == ours.players and ours.architecture.is_like(checkpoint.architecture):
            return ours.take(checkpoint.weights)
        if checkpoint.architecture.built_in and can_grow(theirs := load_network(checkpoint), ours):
            return ours.take(grown(theirs, ours))
    raise KozyriError(
        f"start_from: {spec} has {checkpoint.architecture}, but this config builds "
        f"{ours.architecture}, which it cannot grow into"
    )


def _candidates(spec: str, table: Rules) -> list[Path]:
    """A plain `champion` is the latest that fits, so that a config outlives a generation."""
    path = champion_path(spec, table)
    if path is None or ":" in spec:
        return [path or find_checkpoint(Path(spec).expanduser())]
    having = (g for g in generations() if (table.game, table.players) in champion_tables(g))
    return [find_champion(table, generation) for generation in having][::-1]
