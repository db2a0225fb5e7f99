"""Training by self-play.

`fit` runs the loop over batches, and keeps the run `folder`. For each batch, the `trainer` calls an
algorithm such as `ppo`, which is a `learner`. That plays its `games` into a `rollout`, and learns.
"""
