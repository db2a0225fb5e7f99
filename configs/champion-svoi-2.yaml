# The champion of svoi with 2 players, in a few minutes of CPU.
game: svoi
players: 2
total_moves: 10_000_000
checkpoint_every: 5_000_000

ppo:
  hidden: [192, 128]
  games: 512
  steps: 32
  minibatch: 2048
  learning_rate: [5e-3, 0]
  entropy: [0.05, 0.005]
  gae_lambda: 0.8
  move_cost: 0.003
