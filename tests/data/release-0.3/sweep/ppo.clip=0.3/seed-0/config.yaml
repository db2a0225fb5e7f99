version: 2
game: svoi
players: 2
rules:
  max_moves: 1000
  ranks: 2
  old_pile: stays
  take: [3, 5, all]
  trumps: [s, d]
algorithm: ppo
seed: 0
total_moves: 1
checkpoint_every: 5000000
keep_checkpoints: 10
start_from: null
start_players: null
threads: 1
device: cpu
ppo:
  hidden: [2]
  games: 2
  steps: 2
  epochs: 1
  minibatch: 2048
  learning_rate: [0.006, 0.0]
  entropy: [0.05, 0.01]
  gae_lambda: 0.9
  clip: 0.3
  value_weight: 0.5
  max_grad_norm: 0.5
  network: mlp
  network_args: {}
  encoding: raw
  optimizer: muon
  critic_optimizer: adam
  precision: float32
  weight_decay: 0.05
  critic_sees_cards: false
  skip_forced: true
  move_cost: 0.002
  learn_from: 1.0
  choose_by: advantage
  temperature: 1.0
  overlap: 0
  ranks_meet: minibatch
pool:
  opponents:
    self: 1.0
  snapshot_every: 2000000
  snapshots: 8
evaluation:
  points: 1
  deals: 2
