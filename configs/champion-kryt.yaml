# The third champion of kryt, for every table, in about two hours of CPU.
# hand_size=6, ranks=5 and take=[2,4,all] are kept out, so that they test it.
game: kryt
algorithm: kozyri.train.kickstart:Kickstart
start_from: champion:2
total_moves: 480_000_000
checkpoint_every: 20_000_000

tables:
  - {players: 2, weight: 36}
  - {players: 3, weight: 16}
  - {players: 4, weight: 11}
  - {players: 5..11, weight: 5}
  - {players: 2, rules: {hand_size: [2, 4, 5, 7, 8]}, weight: 9}
  - {players: 2, rules: {ranks: [3, 4, 6, 7, 8]}, weight: 7}
  - players: 2
    rules:
      take: [[1, 2, all], [1, 4, all], [2, 3, all], [2, 5, all], [3, 4, all], [3, 5, all], [1, 3, 5], [2, 2, 2]]
    weight: 7
  - players: 2
    rules: {hand_size: [2, 4, 5, 7], ranks: [4, 6, 8], take: [[1, 3, all], [2, 3, all], [3, 6, 9]]}
    weight: 4
  - {players: 2, rules: {ranks: 2, hand_size: 2..3, max_moves: [40, 1000]}, weight: 0.2}
  - {players: 2..3, rules: {hand_size: [9, 11]}, weight: 0.6}
  - {players: 2..4, rules: {take: [[1, 1, 1], [all, all, all], [4, 2, all], [5, 8, all]]}, weight: 1.2}
  - {players: 2..4, rules: {max_moves: [60, 200]}, weight: 0.6}
  - players: 3..4
    rules: {hand_size: [2, 4, 5, 7], take: [[1, 3, all], [2, 3, all], [3, 5, all]], old_pile: [stays, removed]}
    weight: 4
  - players: 3..5
    rules: {ranks: [4, 6, 7, 9], take: [[1, 3, all], [2, 5, all], [1, 2, 4]], old_pile: [stays, removed]}
    weight: 5
  - players: 5..8
    rules: {hand_size: [2, 4], take: [[1, 3, all], [2, 3, all], [3, 5, all]], old_pile: [stays, removed]}
    weight: 3
  - players: [7, 9, 11]
    rules: {hand_size: 2, ranks: [6, 9], take: [[1, 3, all], [2, 5, all]], old_pile: [stays, removed]}
    weight: 1

ppo:
  encoding: general
  hidden: [384, 256, 256]
  games: 1024
  steps: 48
  minibatch: 4096
  learn_from: 0.25
  learning_rate: [1.5e-3, 0]
  entropy: [0.025, 0.003]
  gae_lambda: 0.95
  value_weight: 1
  move_cost: 0.003
  temperature: 0.3
  teacher_weight: [0.5, 0.005]

evaluation:
  points: 2
