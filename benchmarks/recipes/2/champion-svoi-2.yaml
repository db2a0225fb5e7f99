# champion:2 of svoi with 2 players, in about 75 minutes of CPU.
game: svoi
players: 2
start_from: champion:2
start_players: 4
total_moves: 350_000_000
checkpoint_every: 20_000_000

ppo:
  encoding: matchups
  hidden: [256, 256, 256]
  steps: 64
  minibatch: 4096
  learn_from: 0.25
  learning_rate: [2e-3, 0]
  entropy: [0.03, 0.003]
  gae_lambda: 0.92
  value_weight: 1
  move_cost: 0.0005  # two players do not stall, and a higher cost makes them hasty
  temperature: 0.3
