version: 3
game: kryt
players: 2
rules:
  max_moves: 1000
  ranks: 9
  old_pile: stays
  take: [1, 3, all]
  hand_size: 3
algorithm: playing.py:Playing
seed: 0
total_moves: 100
checkpoint_every: 5000000
keep_checkpoints: 10
start_from: null
start_players: null
threads: 1
device: auto
ppo:
  hidden: [1]
  games: 2
  steps: 4
  epochs: 1
  minibatch: 2048
  learning_rate: [0.006, 0.0]
  entropy: [0.05, 0.01]
  gae_lambda: 0.9
  clip: 0.2
  value_weight: 0.5
  max_grad_norm: 0.5
  network: mlp
  network_args: {}
  encoding: raw
  precision: auto
  skip_forced: true
  optimizer: muon
  weight_decay: 0.05
  critic_sees_cards: false
  move_cost: 0.002
  learn_from: 1.0
  temperature: 1.0
  ranks_meet: minibatch
  choose_by: advantage
  critic_optimizer: adam
  overlap: 0
pool:
  opponents:
    self: 1.0
  snapshot_every: 2000000
  snapshots: 8
evaluation:
  points: 1
  deals: 1
