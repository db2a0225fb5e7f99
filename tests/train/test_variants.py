"""A variant of PPO differs from PPO in what it has changed, and in nothing else."""

import copy

import numpy as np
import pytest
import torch
from helpers import TINY, weights_of
from torch.optim import lr_scheduler

import kozyri
from kozyri.train.config.resolve import load_config
from kozyri.train.dmc import Dmc
from kozyri.train.rollout import squared_error
from kozyri.train.trainer import Trainer


def trained(algorithm="ppo", batches=2, **options):
    """A learner after some batches, each a tenth of its run, and what the last one logged."""
    section = "dmc" if isinstance(algorithm, type) and issubclass(algorithm, Dmc) else "ppo"
    changes = {"algorithm": algorithm, section: {"precision": "float32", "games": 8, **options}}
    trainer = Trainer(load_config(TINY, changes, run_code=True))
    trainer.deal()
    logs = [trainer.train_batch(number / 10) for number in range(batches)]
    return trainer.learner, logs[-1] if logs else None


def flat(*modules):
    return torch.cat([w.detach().flatten() for m in modules if m for w in m.parameters()])


def variant(**methods):
    return type("Variant", (kozyri.Ppo,), {**methods, "__module__": "mine"})


def policy_loss(self, batch, outputs):
    now, played = outputs.log_probabilities, batch.slots[:, None]
    ratio = (now.gather(1, played) - batch.log_probabilities.gather(1, played))[:, 0].exp()
    gains = torch.min(ratio * batch.advantages, ratio.clamp(0.8, 1.2) * batch.advantages)
    entropy = -(now.softmax(dim=1) * now).sum(dim=1)
    return batch.mean(-gains - self.scheduled(self.options.entropy) * entropy)


def with_values(self, batch, outputs):
    error = batch.mean(squared_error(outputs.values, batch))
    if self.critic:
        error = batch.mean(squared_error(self.critic(batch, outputs), batch)) + 0.25 * error
    return policy_loss(self, batch, outputs) + 0.5 * error


def detached(*given):
    return kozyri.Ppo.loss(*given).detach() + policy_loss(*given)


def with_a_penalty(self, batch, outputs):
    weights = self.critic.parameters() if self.critic else ()
    return policy_loss(self, batch, outputs) + 0 * sum(each.square().sum() for each in weights)


def gradient(algorithm, **options):
    learner, _ = trained(algorithm, 1, max_grad_norm=1e6, **options)
    modules = filter(None, [learner.network, learner.critic])
    return [weight.grad for module in modules for weight in module.parameters()]


@pytest.mark.parametrize("sees_cards", [True, False])
def test_any_way_to_write_the_loss_gives_the_gradient_of_ppo(sees_cards):
    expected = gradient("ppo", critic_sees_cards=sees_cards)
    for loss in (policy_loss, with_values, detached, with_a_penalty):
        found = gradient(variant(loss=loss), critic_sees_cards=sees_cards)
        torch.testing.assert_close(found, expected)


def test_factor_on_the_loss_of_ppo_scales_all_of_it():
    doubled = gradient(variant(loss=lambda *given: 2 * kozyri.Ppo.loss(*given)))
    torch.testing.assert_close([each / 2 for each in doubled], gradient("ppo"))


def test_loss_of_plain_means_is_weighted_as_the_sample_needs():
    def plain(self, batch, outputs):
        bare = type(batch)(**{k: v for k, v in vars(batch).items() if k != "weights"})
        return policy_loss(self, bare, outputs)

    def by_logits(self, batch, outputs):
        logs = outputs.logits.masked_fill(~batch.legal, -1e9).log_softmax(dim=1)
        return plain(self, batch, outputs._replace(log_probabilities=logs))

    def in_halves(self, batch, outputs):
        halves = slice(32), slice(32, None)
        parts = ((batch[rows], type(outputs)(*(o[rows] for o in outputs))) for rows in halves)
        return sum(policy_loss(self, *part) for part in parts) / 2

    sampled = {"learn_from": 0.5, "minibatch": 64}
    expected = gradient("ppo", **sampled)
    for loss in (plain, policy_loss, by_logits, in_halves):
        torch.testing.assert_close(gradient(variant(loss=loss), **sampled), expected)


def network_alone(self):
    network = self.network
    self.optimizers = self.new_optimizers(network.parameters(), network.hidden_matrices())


@pytest.mark.parametrize("setup", [network_alone, lambda self: self.optimizers])
def test_any_way_to_make_the_optimisers_gives_the_weights_of_ppo(setup):
    ours, theirs = (trained(algorithm)[0] for algorithm in ("ppo", variant(setup=setup)))
    torch.testing.assert_close(flat(theirs.network, theirs.critic), flat(ours.network, ours.critic))


class Headed(kozyri.Ppo):
    """Its own optimiser has the network alone."""

    def setup(self):
        self.heads = [torch.nn.Linear(self.network.feature_size, 1)]
        self.renewed = torch.nn.Linear(1, 1)
        self.optimizers = torch.optim.AdamW(self.network.parameters(), 3e-4)

    def loss(self, batch, outputs):
        extra = batch.mean(self.heads[0](outputs.features)) + self.renewed.bias.sum()
        return super().loss(batch, outputs) + extra

    def after_batch(self):
        self.log("renewed", self.renewed.bias)
        self.renewed = torch.nn.Linear(1, 1)
        torch.nn.init.zeros_(self.renewed.bias)


def test_all_that_an_own_optimiser_leaves_out_is_trained_and_each_rate_is_logged():
    first, (learner, logged) = trained(Headed, 0)[0], trained(Headed)
    assert (flat(learner.critic) != flat(first.critic)).float().mean() > 0.5
    assert learner.heads[0].bias < first.heads[0].bias
    assert logged["ppo/renewed"] == pytest.approx(-5.4e-3, rel=0.01)  # one first step of Adam
    assert logged["ppo/learning_rate"] == 3e-4
    assert logged["ppo/learning_rate_1"] == pytest.approx(5.4e-3)


def new_critic(self):
    self.critic = copy.deepcopy(self.critic)


def new_head_and_optimizer(self):
    self.head = copy.deepcopy(self.head)
    self.optimizers.append(torch.optim.SGD(self.head.parameters(), 0.1))


@pytest.mark.parametrize("replace", [network_alone, new_critic, new_head_and_optimizer])
def test_all_learn_on_after_a_replacement_and_a_snapshot_stays(replace):
    class Renewing(kozyri.Ppo):
        def setup(self):
            self.old, self.head = copy.deepcopy(self.network), torch.nn.Linear(1, 1)

        def loss(self, batch, outputs):
            return (
                super().loss(batch, outputs) + batch.mean(self.old(batch).values) + self.head.bias
            )

        def after_batch(self):
            if not self.moves:
                self.old = copy.deepcopy(self.network)
                replace(self)

    before, after = (trained(Renewing, batches)[0] for batches in (1, 2))
    assert flat(before.old).equal(flat(after.old))
    assert after.head.bias < before.head.bias
    assert not flat(before.critic).equal(flat(after.critic))


def thaw(self):
    self.head.requires_grad_(True)


def renew_network(self):
    self.network = self.new_network()


def add_head(self):
    self.later.append(torch.nn.Linear(1, 1))


@pytest.mark.parametrize(
    ("change", "name"), [(thaw, "head"), (renew_network, "network"), (add_head, "later")]
)
def test_weight_that_gets_a_gradient_and_has_no_optimiser_stops_the_run(change, name):
    def setup(self):
        self.head, self.later = torch.nn.Linear(1, 1).requires_grad_(False), []

    def loss(self, *given):
        return kozyri.Ppo.loss(self, *given) + sum(h.bias for h in (self.head, *self.later))

    with pytest.raises(kozyri.KozyriError, match=f"self.{name} gets gradients"):
        trained(variant(setup=setup, loss=loss, after_batch=change))


def test_setup_may_give_a_group_to_its_head_and_train_a_part_of_the_network():
    def setup(self):
        self.head = torch.nn.Linear(1, 1)
        self.optimizers = self.new_optimizers(self.network.module.head.parameters())
        self.optimizers[0].add_param_group({"params": self.head.parameters(), "lr": 0.5})

    first, (learner, logged) = trained(batches=0)[0], trained(variant(setup=setup))
    assert flat(first.network.module.layers).equal(flat(learner.network.module.layers))
    assert logged["ppo/learning_rate_1"] == 0.5


def test_module_of_a_variant_of_dmc_is_trained():
    class Scaled(Dmc):
        def setup(self):
            super().setup()
            self.scale = torch.nn.Parameter(torch.ones(()))

        def loss(self, batch):
            return super().loss(batch) + self.scale

    learner, logged = trained(Scaled, 1)
    assert learner.scale < 1 and logged["dmc/learning_rate"] == 4e-3


SCHEDULERS = {
    "linear": lambda o: lr_scheduler.LinearLR(o, 0.01),
    "constant": lambda o: lr_scheduler.StepLR(o, 99),
    "one cycle": lambda o: lr_scheduler.OneCycleLR(o, 0.01, total_steps=9),
    "plateau": lambda o: lr_scheduler.ReduceLROnPlateau(o, patience=1),
}


@pytest.mark.parametrize("name", SCHEDULERS)
def test_scheduler_sets_the_rates_that_it_would_in_torch(name):
    def step(scheduler):
        scheduler.step(*[1.0] * (name == "plateau"))

    class Scheduled(kozyri.Ppo):
        def setup(self):
            self.schedulers = [*map(SCHEDULERS[name], self.optimizers)]
            for optimizer in self.optimizers:
                optimizer.register_step_post_hook(
                    lambda o, *_: used.append(o.param_groups[0]["lr"])
                )

        def after_batch(self):
            [*map(step, self.schedulers)]

    used, expected = [], []
    _, logged = trained(Scheduled, 4)
    scheduler = SCHEDULERS[name](plain := torch.optim.Adam([torch.ones(1)], 6e-3))
    for _ in range(4):
        expected += [plain.param_groups[0]["lr"]] * 2
        plain.step()
        step(scheduler)
    assert used == pytest.approx(expected)
    assert {key: logged[key] for key in logged if "rate" in key} == {"ppo/learning_rate": used[-1]}


def test_group_follows_the_config_until_it_is_given_a_rate_through_copies_too():
    learner, _ = trained(batches=0)
    weights = [torch.nn.Parameter(torch.ones(2, 2)) for _ in range(3)]
    for matrices in ([], weights[:1]):
        (made,) = learner.new_optimizers(weights[:1], matrices)
        made.param_groups[0]["lr"] = 6e-3  # which the schedule has too, for now
        made.add_param_group({"params": weights[1]})
        made.add_param_group({"params": weights[2], "lr": 0.5})
        twin, loaded = copy.deepcopy(made), copy.deepcopy(made)
        loaded.load_state_dict(made.state_dict())
        learner._trainer.progress = 0.5
        assert made.step(lambda: 7) == 7
        for optimizer in (twin, loaded):
            learner.update(sum(g["params"][0].sum() for g in optimizer.param_groups), optimizer)
            assert all((group["params"][0] < 1).all() for group in optimizer.param_groups)
        for optimizer in (made, twin, loaded):
            assert [group["lr"] for group in optimizer.param_groups] == [6e-3, 3e-3, 0.5]
        learner._trainer.progress = 0
    with pytest.raises(ValueError, match="only matrices"):
        made.add_param_group({"params": torch.ones(3)})


class Warming(kozyri.Ppo):
    def setup(self):
        self.warm = lr_scheduler.LinearLR(self.optimizers[1], 0.1)

    def after_batch(self):
        self.warm.step()


@pytest.mark.parametrize("algorithm", [Headed, Warming])
def test_resume_is_exact(algorithm):
    short = {"algorithm": algorithm, "total_moves": 2500}
    whole = kozyri.fit(TINY, "whole", **short)
    kozyri.fit(TINY, "parts", callback=lambda row: row["moves"] < 1000, **short)
    assert np.array_equal(weights_of(kozyri.fit("parts", resume=True)), weights_of(whole))
    assert whole.metrics().filter(like="learning_rate").iloc[-1].between(4e-4, 3e-3).any()


def test_hook_sees_every_call_of_a_layer_before_its_relu():
    class Watching(kozyri.Ppo):
        def setup(self):
            self.network.module.layers[0].register_forward_hook(self.watch)

        def watch(self, layer, inputs, output):
            seen.add((len(output), bool(output.min() < 0)))

    seen = set()
    kozyri.fit(TINY, algorithm=Watching, total_moves=1)
    assert seen - {(4, True)} == {(32, True), (256, True)}  # in play and in learning


def test_compiled_network_trains_and_is_saved():
    def setup(self):
        self.network = torch.compile(self.network, backend="eager")

    short = {"total_moves": 1, "ppo.precision": "float32", "ppo.optimizer": "adam"}
    ours, theirs = (kozyri.fit(TINY, algorithm=a, **short) for a in ("ppo", variant(setup=setup)))
    assert weights_of(theirs) == pytest.approx(weights_of(ours), abs=1e-3)


def test_transforms_of_torch_agree_with_backward():
    learner, _ = trained(batches=1)
    network, batch = learner.network, learner.games.observe()
    weights = dict(network.named_parameters())

    def loss(given, *columns):
        part = type(batch)(**dict(zip(("inputs", "traits", "legal"), columns, strict=True)))
        logs, values, *_ = torch.func.functional_call(network, given, (part,))
        return logs.exp().square().sum() + values.sum()

    def of_row(given, *row):
        return loss(given, *(column[None] for column in row))

    columns, leaves = (batch.inputs, batch.traits, batch.legal), [*weights.values()]
    expected = torch.autograd.grad(loss(weights, *columns), leaves)
    by_row = torch.func.vmap(torch.func.grad(of_row), (None, 0, 0, 0))(weights, *columns)
    twice = torch.autograd.grad(
        loss(weights, *columns), leaves, torch.ones(2), is_grads_batched=True
    )
    for found in (
        torch.func.jacrev(loss)(weights, *columns).values(),
        [gradient.sum(dim=0) for gradient in by_row.values()],
        [gradient[1] for gradient in twice],
    ):
        torch.testing.assert_close(tuple(found), expected)
