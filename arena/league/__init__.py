"""A leaderboard that lasts: its file, its members, their matches and their ratings."""
