version: 2
game: kryt
players: 2
rules:
  max_moves: 60
  ranks: 9
  old_pile: stays
  take: [1, 3, all]
  hand_size: 3
algorithm: dmc
seed: 0
total_moves: 300
checkpoint_every: 5000000
keep_checkpoints: 10
start_from: null
start_players: null
threads: 1
device: cpu
dmc:
  hidden: [4]
  games: 8
  steps: 8
  epochs: 1
  minibatch: 16
  learning_rate: [0.004, 0.0]
  epsilon: [0.01, 0.01]
  temperature: 0.02
  weight_decay: 0.05
  move_cost: 0.002
pool:
  opponents:
    self: 1.0
    past: 1.0
  snapshot_every: 200
  snapshots: 1
evaluation:
  points: 1
  deals: 2
