# Deep Monte Carlo on four-player svoi, in about ten minutes.
game: svoi
algorithm: dmc
total_moves: 16_000_000
checkpoint_every: 2_000_000

dmc:
  hidden: [128, 128]
  games: 256                 # played to their ends, for one batch
  steps: 128                 # decisions that are kept for each game, on average
