# MaskablePPO on four-player svoi against its own snapshots.
game: svoi
algorithm: sb3
total_moves: 30_000_000      # of all seats; the learner holds one
checkpoint_every: 2_000_000

sb3:
  hidden: [128, 128]         # for the policy, and again for the critic
  games: 256
  steps: 32
  epochs: 2
  minibatch: 1024

pool:
  opponents:
    self: 0.5                # a frozen copy, renewed for each batch
    past: 0.5                # one of the latest snapshots
  snapshot_every: 500_000
  snapshots: 8
