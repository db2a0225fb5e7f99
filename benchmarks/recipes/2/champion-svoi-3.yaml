# champion:2 of svoi with 3 players, in about 30 minutes of CPU.
game: svoi
players: 3
start_from: champion:2
start_players: 2
total_moves: 150_000_000
checkpoint_every: 20_000_000

ppo:
  encoding: matchups
  hidden: [256, 256, 256]
  steps: 96
  minibatch: 4096
  learn_from: 0.25
  learning_rate: [2e-3, 0]
  entropy: [0.03, 0.003]
  gae_lambda: 0.92
  value_weight: 1
  move_cost: 0.0015
  temperature: 0.5
