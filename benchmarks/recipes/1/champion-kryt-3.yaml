# champion:1 of kryt with 3 players, in about a quarter of an hour of CPU.
game: kryt
players: 3
total_moves: 80_000_000
checkpoint_every: 10_000_000

ppo:
  hidden: [256, 256]
  games: 1024
  steps: 32
  minibatch: 4096
  learning_rate: [4e-3, 0]
  entropy: [0.05, 0.005]
  gae_lambda: 0.85
  move_cost: 0.002
