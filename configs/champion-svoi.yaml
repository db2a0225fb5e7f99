# The third champion of svoi, for every table, in about two hours of CPU.
# ranks=5 and take=[2,4,all] are kept out, so that they test it.
game: svoi
algorithm: kozyri.train.kickstart:Kickstart
start_from: champion:2
total_moves: 480_000_000
checkpoint_every: 20_000_000

tables:
  - {players: 2, weight: 56}
  - {players: 3, weight: 18}
  - {players: 4, weight: 16}
  - {players: 2..4, rules: {ranks: [3, 4, 6, 7, 8]}, weight: 9}
  - players: 2..4
    rules:
      take: [[1, 3, all], [2, 3, all], [2, 5, all], [3, 4, all], [4, 6, all], [3, 5, 7], [2, 2, 2]]
    weight: 12
  - {players: 3..4, rules: {old_pile: removed}, weight: 2}
  - players: 2..4
    rules: {ranks: [4, 6, 8], take: [[1, 3, all], [2, 3, all], [5, 8, 9]], old_pile: [stays, removed]}
    weight: 6
  - {players: 2..4, rules: {ranks: 2, max_moves: [40, 1000]}, weight: 0.4}
  - {players: 2..4, rules: {take: [[1, 1, 1], [1, 2, 4], [all, all, all], [4, 2, all]]}, weight: 2}
  - {players: 2..4, rules: {max_moves: [60, 200]}, weight: 0.6}

ppo:
  encoding: general
  hidden: [384, 256, 256]
  games: 768
  steps: 64
  minibatch: 4096
  learn_from: 0.25
  learning_rate: [1.5e-3, 0]
  entropy: [0.025, 0.003]
  gae_lambda: 0.93
  value_weight: 1
  move_cost: 0.001
  temperature: 0.3
  teacher_weight: [0.5, 0.005]

evaluation:
  points: 2
