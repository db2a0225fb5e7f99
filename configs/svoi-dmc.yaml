# Deep Monte Carlo on four-player svoi, in about five minutes.
game: svoi
algorithm: dmc
total_moves: 30_000_000
checkpoint_every: 3_000_000

dmc:
  hidden: [128, 128]
  games: 1024                # played to their ends, for one batch
  steps: 32                  # decisions that are kept for each game, on average
