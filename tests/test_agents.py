"""The contract that every agent keeps."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import riskjax as rj
from riskjax.agents import catalogue, packed, plum
from riskjax.fitting.call import set_up

MODELS = [*catalogue.NAMES, "plum:29"]
COLUMNS = {
    "igt": ["choice", "gain", "loss"],
    "play_pass": ["deck", "play", "outcome"],
    "bart": ["pumps", "popped"],
    "three_bag": ["balloon", "bag_low", "bag_high", "reward", "pump", "popped", "rt"],
}
EDGES = {
    "igt": {
        "zero net": [(1, 50, 50), (2, 0, 0)] * 5,
        "one deck": [(2, 100, 0)] * 60,
        "one trial": [(3, 50, 75)],
    },
    "play_pass": {"zero net": [(1, 1, 0)] * 5, "always passes": [(2, 0, 0)] * 30, "one trial": [(3, 1, -50)]},
    "bart": {
        "banks at once": [(0, 0), (8, 0), (16, 1)],
        "first pump pops": [(1, 1), (7, 0)],
        "pops all": [(1, 1)] * 3 + [(40, 1)] * 20,
        "one trial": [(0, 0)],
    },
    "three_bag": {
        "banks at once": [(1, 0, 8, 0.1, 0, 0, 0.5), (2, 8, 16, 0.2, 1, 0, 0.1), (2, 8, 16, 0.2, 0, 0, 9.0)],
        "pops all": [(balloon, 0, 8, 0.1, 1, 1, 0.6) for balloon in range(1, 19)],
        "one trial": [(1, 0, 16, 0.05, 0, 0, 0.7)],
    },
}


def typical(agent):
    return {one.name: float(one.link(np.array(one.typical[0], float))) for one in agent.parameters}


def edge_cohort(task):
    people = [pd.DataFrame(rows, columns=COLUMNS[task]).assign(subject=name) for name, rows in EDGES[task].items()]
    return rj.Cohort(task, pd.concat(people, ignore_index=True).assign(session=1, trial=1))


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.slow] * ("_rt" in name)) for name in MODELS])
def test_edges_are_finite_and_padding_changes_nothing(name):
    agent = rj.agent(name)
    cohort = edge_cohort(agent.task.name)
    problem = set_up(agent, cohort).problem
    target, slot = problem.target(1)
    point = jnp.array([one.typical[0] for one in agent.parameters])
    latent = jnp.tile(point[:, None, None], len(target.population.real))

    @jax.jit
    def together(latent):
        value, pull_back = jax.vjp(lambda z: target.log_likelihood(z, 0), latent)
        return value[0], pull_back(jnp.ones_like(value))[0][:, 0]

    def alone(point, trials, scored):
        params = {one.name: one.link(z) for one, z in zip(agent.parameters, point, strict=True)}
        return rj.agents.log_likelihood(agent, params, trials, scored)

    values, gradients = together(latent)
    assert np.isfinite(gradients).all() and (values > -1e5).all()
    own = problem.encoded.run == 0
    trials, scored = jax.tree.map(lambda x: x[own], (problem.encoded.trials, problem.encoded.scored))
    value, gradient = jax.jit(jax.value_and_grad(alone))(point, trials, scored)
    np.testing.assert_allclose(values[slot[0]], value, rtol=1e-4)
    np.testing.assert_allclose(gradients[:, slot[0]], gradient, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", MODELS)
def test_simulation_agrees_with_the_likelihood(name):
    """Data simulated at some parameters have a mean score of zero there, and a lower likelihood nearby."""
    agent = rj.agent(name)
    cohort = rj.simulate(agent, people=256, params=typical(agent))
    table = rj.log_likelihood(agent, cohort, typical(agent))
    centre = table["log_likelihood"]
    for one in agent.parameters:
        step = 0.02 * one.typical[1]
        up, down = (
            rj.log_likelihood(agent, cohort, typical(agent) | {one.name: one.link(np.array(one.typical[0] + shift))})[
                "log_likelihood"
            ]
            for shift in (step, -step)
        )
        assert abs((up - down).mean()) < 4 * (up - down).sem(), one.name

    backwards = rj.Cohort(
        cohort.task, cohort.trials.sort_values("subject", ascending=False, kind="stable", ignore_index=True)
    )
    np.testing.assert_array_equal(rj.log_likelihood(agent, backwards, typical(agent))["log_likelihood"][::-1], centre)
    assert rj.read(cohort.trials).trials[cohort.trials.columns].astype(cohort.trials.dtypes).equals(cohort.trials)


def test_vmapping_an_agent_gives_what_broadcasting_does(small):
    broadcast, vmapped = (
        rj.log_likelihood(replace(rj.agent("orl"), broadcasts=b), small, small.truth) for b in (True, False)
    )
    pd.testing.assert_frame_equal(broadcast, vmapped, rtol=1e-5)


def test_an_agent_is_traced_once(small):
    calls, orl = [], rj.agent("orl")
    counted = replace(orl, start=lambda p: calls.append(1) or orl.start(p))
    rj.log_likelihood(counted, small, small.truth)
    first = len(calls)
    rj.log_likelihood(counted, rj.simulate("orl", people=6), typical(orl))
    assert len(calls) == first > 0


def test_the_32_variants_are_distinct_and_share_four_programs():
    variants = [rj.agent(name) for name in catalogue.expand("plum:all")]
    assert len({replace(one, name="") for one in variants}) == 32
    assert len({one.program for one in variants}) == 4
    assert plum.VARIANTS[3] == (False, False, False, True, False)


def test_other_bags_come_from_the_data():
    cohort = rj.simulate(rj.agent("plum", bags=[(0, 4), (2, 20)], rewards=(0.5, 1.5)), people=3)
    agent = catalogue.resolve("plum:17", cohort)
    assert {"n0_0_4", "n0_2_20"} < set(agent.names)
    assert agent.task.rewards == pytest.approx((0.5, 1.5), abs=0.05)


def test_an_empty_deck_leaves_the_softmax():
    trials = pd.DataFrame({"subject": "a", "choice": [1, 1, 2, 3], "gain": 100.0, "loss": 0.0})
    blind = {"a_rew": 0, "a_pun": 0, "k": 0, "beta_f": 0, "beta_p": 0}
    assert rj.log_likelihood(rj.agent("orl", deck_size=2), trials, blind)["log_likelihood"][0] == pytest.approx(
        -np.log(144)
    )
    with pytest.raises(rj.InputError, match=r"person a.*deck_size"):
        rj.log_likelihood(rj.agent("orl", deck_size=1), trials, blind)
    drawn = rj.simulate(rj.agent("orl", deck_size=30), people=20).trials.groupby(["subject", "choice"]).size()
    assert drawn.max() == 30


def test_one_long_session_pads_only_its_own_block():
    length = np.r_[20_000, np.full(3000, 100)]
    trials = pd.DataFrame({"subject": np.repeat(np.arange(len(length)), length).astype(str), "session": 1})
    cohort = rj.Cohort("igt", trials.assign(choice=1, gain=0.0, loss=0.0))
    encoded = packed.encode(rj.agent("orl"), cohort)
    layout = packed.pack(encoded, packed.layout(encoded, cohort.run_of, 2, 8)[0])[1]
    assert layout.scored.sum() == length.sum()
    assert layout.scored.size < length.max() * len(length) / 20


@pytest.mark.parametrize(
    ("model", "params", "message"),
    [
        ("orll", {}, "no model 'orll'"),
        ("par4", {}, "bart task, and these are igt"),
        ("ev", {"w": 0.5}, "needs a value for learning_rate, consistency"),
        ("ev", {"w": 1.5, "learning_rate": 0.1, "consistency": 0}, "w is 1.5.*from 0 to 1"),
        ("ev", pd.DataFrame({"subject": ["s001"], "w": 0.5, "learning_rate": 0.1, "consistency": 0}), "s002"),
    ],
)
def test_bad_parameters(small, model, params, message):
    with pytest.raises(rj.InputError, match=message):
        rj.log_likelihood(model, small, params)


def test_an_altered_built_in_agent_is_the_users_own():
    mine = replace(rj.agent("plum"), update=lambda p, state, trial: state)
    resolved = catalogue.resolve(mine, rj.simulate(rj.agent("plum", rewards=(1, 2)), people=2))
    assert resolved.update is mine.update and resolved.options is None


def test_parameters_indexed_by_id_are_matched_by_id(small):
    indexed = small.truth.drop(columns="session").set_index("subject").rename_axis(None)[::-1]
    assert rj.log_likelihood("orl", small, indexed).equals(rj.log_likelihood("orl", small, small.truth))


@pytest.mark.parametrize("name", ["plum:3", "plum:4", "plum:11"])
def test_the_likelihood_as_a_gpu_gets_it_is_the_same(name, monkeypatch):
    data, found = rj.simulate("plum", people=3), []
    for backend in ("cpu", "gpu"):
        monkeypatch.setattr(jax, "default_backend", lambda backend=backend: backend)
        target, slot = set_up(name, data).problem.target(1)
        latent = jnp.full((len(rj.agent(name).names), 1, len(target.population.real)), 0.2)
        likelihood = jax.jit(lambda target, latent: target.log_likelihood(latent, 0))
        found.append(likelihood(target, latent)[0, slot])
    assert "stablehlo.case" not in likelihood.lower(target, latent).as_text()
    np.testing.assert_allclose(*found, rtol=1e-5)
