# champion:2 of svoi with 4 players, in about 35 minutes of CPU.
game: svoi
players: 4
start_from: champion:1
total_moves: 230_000_000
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
  move_cost: 0.002
  temperature: 0.3
