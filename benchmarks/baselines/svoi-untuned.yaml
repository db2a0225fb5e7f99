# PPO with Adam on the observation itself, for about five minutes: none of the tuning behind
# the defaults. It made the checkpoint beside it, which the champions are measured against.
game: svoi
total_moves: 34_000_000
ppo:
  encoding: rotated
  hidden: [128, 128]
  games: 512
  steps: 32
  minibatch: 1024
  optimizer: adam
  learning_rate: [1.5e-3, 0]
  entropy: [0.05, 0.01]
  gae_lambda: 0.9
  critic_sees_cards: false
  skip_forced: false
  move_cost: 0
