"""Thin adapters over the engine: PettingZoo, batch, Gymnasium and SB3."""
