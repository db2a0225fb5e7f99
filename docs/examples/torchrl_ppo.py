"""Self-play PPO with TorchRL on the AEC environment. It needs `pip install torchrl`."""

import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss

import kozyri

TABLE = {"game": "svoi", "players": 2, "ranks": 2, "max_moves": 40}
torch.manual_seed(0)
aec = kozyri.env(**TABLE)
seats = {"player": aec.possible_agents}
env = PettingZooWrapper(aec, group_map=seats, use_mask=True, categorical_actions=True, seed=0)
size = aec.observation_space("player_0")["observation"].shape[0]

# TorchRL stacks the seats under the key "player". One network serves them all.
SEEN = "player", "observation", "observation"
LOGITS, ACTION = ("player", "logits"), ("player", "action")
policy, value = (nn.Sequential(nn.Linear(size, 64), nn.ReLU(), nn.Linear(64, n)) for n in (37, 1))
actor = ProbabilisticActor(
    TensorDictModule(policy, [SEEN], [LOGITS]),
    in_keys={"logits": LOGITS, "mask": ("player", "action_mask")},
    out_keys=[ACTION],
    distribution_class=MaskedCategorical,
    default_interaction_type="random",
    return_log_prob=True,
)
critic = TensorDictModule(value, [SEEN], ["state_value"])
ppo = ClipPPOLoss(actor, critic, entropy_coeff=0.01, functional=False)
ppo.set_keys(action=ACTION, sample_log_prob=("player", "action_log_prob"))
optimizer = torch.optim.Adam([*policy.parameters(), *value.parameters()], 3e-3)


def play() -> TensorDict:
    """One game, as a row for each move, in which the mover is credited with its own reward."""
    game = env.rollout(TABLE["max_moves"], actor)
    rows = game["player"].clone()
    rows["reward"] = game["next", "player", "reward"][-1].expand(*rows.shape, 1)
    return rows[rows["mask"]]


class Trained:
    @torch.no_grad()
    def act(self, observation: dict) -> int:
        logits = policy(torch.from_numpy(observation["observation"]))
        return int(
            logits.masked_fill(torch.from_numpy(observation["action_mask"]) == 0, -1e9).argmax()
        )


print(kozyri.rank([Trained], vs="random", **TABLE))
for _ in range(25):
    with torch.no_grad():
        moves = torch.cat([play() for _ in range(16)])
        batch = critic(
            TensorDict(player=moves, value_target=moves["reward"], batch_size=len(moves))
        )
        batch["advantage"] = batch["value_target"] - batch["state_value"]
    for _ in range(4):
        losses = ppo(batch)
        optimizer.zero_grad()
        (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
        optimizer.step()
print(kozyri.rank([Trained], vs="random", **TABLE))
