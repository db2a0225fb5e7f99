# Two-player Kryt'-navalivat' in about a minute.
# Any key can be overridden: kozyri train kryt players=3 rules.max_moves=500
game: kryt
players: 2
rules: {}                    # house rules, such as {take: [1, 3, all], ranks: 6}
algorithm: ppo
seed: 0
total_moves: 11_000_000
checkpoint_every: 2_000_000  # moves
threads: 1                   # one thread makes a run, and its resumption, exactly repeatable
device: auto

ppo:
  encoding: matchups
  hidden: [128, 128]
  games: 512                 # played side by side
  steps: 32                  # decisions in each game, for one batch
  minibatch: 2048
  learn_from: 0.5            # of each batch, drawn by how much a decision has to teach
  learning_rate: [6e-3, 0]   # from the first value to the second, over the run
  entropy: [0.07, 0.003]
  gae_lambda: 0.8
  value_weight: 2
  move_cost: 0.003           # charged in training alone, so that stalling does not pay
  ranks_meet: batch          # under torchrun
