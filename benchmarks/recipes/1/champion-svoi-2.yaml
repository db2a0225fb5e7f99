# champion:1 of svoi with 2 players, in about a quarter of an hour of CPU.
game: svoi
players: 2
total_moves: 82_000_000
checkpoint_every: 10_000_000

ppo:
  hidden: [256, 256]
  games: 1024
  steps: 32
  minibatch: 4096
  learning_rate: [4e-3, 0]
  entropy: [0.05, 0.005]
  gae_lambda: 0.8
  move_cost: 0.003
