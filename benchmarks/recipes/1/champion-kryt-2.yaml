# champion:1 of kryt with 2 players, in about an hour of CPU.
game: kryt
players: 2
total_moves: 290_000_000
checkpoint_every: 10_000_000

ppo:
  hidden: [256, 256, 256]
  games: 1024
  steps: 32
  minibatch: 4096
  learning_rate: [3e-3, 0]
  entropy: [0.05, 0.005]
  gae_lambda: 0.8
  move_cost: 0.003

pool:
  opponents: {self: 0.9, greedy: 0.1}  # self-play alone rarely meets the positions that greedy allows
