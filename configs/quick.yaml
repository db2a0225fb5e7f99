# A first run: two-player Kryt'-navalivat' in about a minute.
game: kryt
total_moves: 4_000_000
checkpoint_every: 1_000_000
ppo:
  gae_lambda: 0.8
evaluation:
  points: 10                 # times that the policy is measured against greedy
