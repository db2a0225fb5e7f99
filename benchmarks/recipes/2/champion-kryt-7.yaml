# champion:2 of kryt with 7 players, in about three minutes of CPU.
game: kryt
players: 7
total_moves: 10_000_000

ppo:
  learn_from: 0.5
  learning_rate: [8e-3, 0]
  entropy: [0.04, 0.005]
  move_cost: 0.003
  precision: float32

evaluation:
  points: 2
