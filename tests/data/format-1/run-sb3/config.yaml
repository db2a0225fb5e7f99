version: 1
game: svoi
players: 2
rules:
  max_moves: 80
  ranks: 3
  old_pile: stays
  take: [3, 5, all]
  trumps: [s, d]
algorithm: sb3
seed: 0
total_moves: 200
checkpoint_every: 5000000
keep_checkpoints: 10
start_from: null
threads: 1
device: cpu
sb3:
  hidden: [4]
  games: 4
  steps: 16
  epochs: 2
  minibatch: 32
  learning_rate: [0.0015, 0.0]
  entropy: [0.02, 0.005]
  gae_lambda: 0.9
  clip: 0.2
  value_weight: 0.5
  max_grad_norm: 0.5
pool:
  opponents:
    self: 1.0
    past: 1.0
  snapshot_every: 2000000
  snapshots: 1
evaluation:
  points: 1
  deals: 2
