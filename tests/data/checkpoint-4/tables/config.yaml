version: 3
game: kryt
tables: [{players: 2, rules: {max_moves: 40}, weight: 2.0}, {players: 4..5, 
      rules: {hand_size: 2, max_moves: 40}, weight: 1.0}]
algorithm: ppo
seed: 0
total_moves: 150
checkpoint_every: 5000000
keep_checkpoints: 10
start_from: null
start_players: null
threads: 1
device: auto
ppo:
  hidden: [2]
  games: 6
  steps: 8
  epochs: 1
  minibatch: 24
  learning_rate: [0.006, 0.0]
  entropy: [0.05, 0.01]
  gae_lambda: 0.9
  clip: 0.2
  value_weight: 0.5
  max_grad_norm: 0.5
  network: mlp
  network_args: {}
  encoding: general
  precision: float32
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
