# Four-player Svoi Kozyri in about five minutes.
game: svoi
players: 4
rules: {}                    # house rules, such as {take: [3, 5, all], ranks: 6}
algorithm: ppo
seed: 0
total_moves: 16_000_000
checkpoint_every: 2_000_000  # moves
threads: 1                   # one thread makes a run, and its resumption, exactly repeatable
device: auto

ppo:
  hidden: [128, 128]
  games: 512                 # played side by side
  steps: 32                  # decisions in each game, for one batch
  minibatch: 2048
  learning_rate: [6e-3, 0]   # from the first value to the second, over the run
  entropy: [0.05, 0.01]
  gae_lambda: 0.9
  move_cost: 0.002           # charged in training alone, so that stalling does not pay
