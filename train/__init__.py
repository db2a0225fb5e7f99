"""Configs, collecting games, PPO and run folders."""
