game: kryt
rules:
  max_moves: 60
total_moves: 30
device: cpu
evaluation:
  points: 1
  deals: 2
ppo:
  hidden: [2]
  games: 4
  steps: 4
  minibatch: 8
  precision: float32
  learning_rate: 0.001
  critic_sees_cards: false
  learn_from: 0.5
