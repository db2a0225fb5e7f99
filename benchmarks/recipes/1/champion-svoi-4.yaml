# champion:1 of svoi with 4 players, in about an hour of CPU.
game: svoi
players: 4
total_moves: 235_000_000
checkpoint_every: 10_000_000

ppo:
  hidden: [256, 256, 256]
  games: 1024
  steps: 32
  minibatch: 4096
  learning_rate: [3e-3, 0]
  entropy: [0.05, 0.005]
  gae_lambda: 0.85
  move_cost: 0.002
