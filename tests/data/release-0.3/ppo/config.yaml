version: 2
game: kryt
players: 2
rules:
  max_moves: 60
  ranks: 9
  old_pile: stays
  take: [1, 3, all]
  hand_size: 3
algorithm: ppo
seed: 0
total_moves: 300
checkpoint_every: 5000000
keep_checkpoints: 10
start_from: null
start_players: null
threads: 1
device: cpu
ppo:
  hidden: [4]
  games: 8
  steps: 8
  epochs: 1
  minibatch: 16
  learning_rate: [0.006, 0.0]
  entropy: [0.05, 0.01]
  gae_lambda: 0.9
  clip: 0.2
  value_weight: 0.5
  max_grad_norm: 0.5
  network: mlp
  network_args: {}
  encoding: matchups
  optimizer: muon
  critic_optimizer: muon
  precision: float32
  weight_decay: 0.05
  critic_sees_cards: true
  skip_forced: true
  move_cost: 0.002
  learn_from: 0.5
  choose_by: gradient
  temperature: 0.5
  overlap: 0
  ranks_meet: minibatch
pool:
  opponents:
    self: 1.0
    past: 1.0
  snapshot_every: 200
  snapshots: 1
evaluation:
  points: 1
  deals: 2
