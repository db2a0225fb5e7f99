"""What is wrong with a config, and what to write instead."""

from typing import Any

from pydantic import BaseModel

from ...engine.rules import Rules
from ...support.errors import brief, suggest
from .algorithms import SECTIONS
from .schema import Config

# Names from SB3, RL Zoo and CleanRL. A `*` stands for the algorithm's section.
_ELSEWHERE = {
    "total_moves": "n_timesteps total_timesteps timesteps total_steps",
    "game": "env env_id env_name gym_id",
    "algorithm": "algo",
    "device": "cuda",
    "threads": "num_threads",
    "checkpoint_every": "save_freq",
    "start_from": "trained_agent",
    "evaluation.points": "eval_freq",
    "evaluation.deals": "eval_episodes n_eval_episodes",
    "*.games": "n_envs num_envs",
    "*.steps": "n_steps num_steps",
    "*.epochs": "n_epochs update_epochs",
    "*.minibatch": "batch_size minibatch_size num_minibatches",
    "*.learning_rate": "lr anneal_lr",
    "*.entropy": "ent_coef entropy_coef",
    "*.clip": "clip_range clip_coef",
    "*.value_weight": "vf_coef",
    "*.gae_lambda": "lam lambda",
    "*.hidden": "net_arch policy_kwargs hidden_sizes",
    "ppo.network": "policy",
}
# Keys that have no counterpart here, under what to do instead.
_ABSENT = {
    "there is no discount here, since it would pay a losing player to stall; remove the key, or "
    "see ppo.move_cost": "gamma discount",
    "inputs are scaled already, and advantages are always normalised; remove the key": (
        "normalize normalize_advantage norm_adv"
    ),
    "this trainer has no such setting; remove the key": (
        "target_kl clip_range_vf clip_vloss use_sde sde_sample_freq torch_deterministic"
    ),
    "a run is named and logged by its folder, which --out gives": "exp_name tensorboard_log",
    "it is gone; remove the key, and use torchrun to train on several cores": "overlap",
    "it is gone; remove the key, since ppo.learn_from always samples by gradient": "choose_by",
    "it is gone; remove the key, since ppo.optimizer trains the critic too": "critic_optimizer",
}


def explain(fault: Any, section: str, options: type[BaseModel]) -> str:
    """One of pydantic's errors in plain words. `section` and `options` are the algorithm's."""
    if fault["loc"][:1] == ("tables",):
        return _about_tables(fault)
    place = [str(part) for part in fault["loc"] if isinstance(part, str)]
    key = ".".join(place)
    if fault["type"] == "extra_forbidden":
        return f"unknown key {key!r}; {_nearest_key(place, section, options)}"
    if fault["type"] == "missing":
        return (
            f"{key} needs a start and an end" if len(place) > 1 else f"the key {key!r} is missing"
        )
    if fault["type"] == "value_error":
        return f"{key}: {fault['ctx']['error']}"
    if fault["type"] == "model_type":
        return f"{key} is a section of `key: value` lines, not {brief(fault['input'])}"
    message = fault["msg"].replace("Input should", "should").replace("valid tuple", "list")
    return f"{key}: {message}, not {brief(fault['input'])}"


def _about_tables(fault: Any) -> str:
    example = "{players: 5, rules: {hand_size: 4}, weight: 2}"
    if len(fault["loc"]) == 1:
        return f"tables is a list of entries such as {example}, not {brief(fault['input'])}"
    _, place, *keys = fault["loc"]
    if fault["type"] == "extra_forbidden":
        return f"tables: entry {place + 1}: unknown key {brief(keys[0])}; write it as {example}"
    message = fault["msg"].replace("Input should", "should") if keys else f"should be as {example}"
    return ": ".join(["tables", f"entry {place + 1}", *map(str, keys), message])


def _nearest_key(place: list[str], own: str, options: type[BaseModel]) -> str:
    """Suggest a key of the same section, or the section in which this key belongs."""
    word = place[-1].replace("-", "_") if place else ""
    if word in options.model_fields:
        return f"did you mean {f'{own}.{word}'!r}?"
    for ours, theirs in _ELSEWHERE.items():
        if word in theirs.split():
            return f"here it is called {ours.replace('*', own)!r}"
    for reason, theirs in _ABSENT.items():
        if word in theirs.split():
            return reason

    sections = {
        name: list(type(field.default).model_fields)
        for name, field in Config.model_fields.items()
        if isinstance(field.default, BaseModel) and name not in SECTIONS
    }
    sections["rules"] = list({**Rules.of("kryt").house, **Rules.of("svoi").house})
    for section, keys in {**sections, "": list(Config.model_fields)}.items():
        if word in keys:
            return f"did you mean {f'{section}.{word}'.lstrip('.')!r}?"
    if place[1:] and place[0] in SECTIONS:
        return suggest(word, (options if place[0] == own else SECTIONS[place[0]]).model_fields)
    return suggest(word, sections[place[0]] if place[1:] else Config.model_fields)
