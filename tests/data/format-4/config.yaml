version: 4
game: kryt
players: 3
rules: {max_moves: 200, old_pile: removed}
total_moves: 300
device: cpu
ppo: {hidden: [4], games: 8, steps: 16, minibatch: 64, learning_rate: 0.05, critic_sees_cards: true}
pool: {opponents: {self: 1, past: 1}, snapshots: 1}
evaluation: {points: 1, deals: 2}
