"""Agents: pure JAX functions, and the scans that run them.

Examples:
    >>> agent = rj.agent("good_decks")
    >>> trials, _ = agent.task.encode(data.select(subjects=["s001"]))
    >>> print(f"{rj.agents.log_likelihood(agent, {'theta': 0.5}, trials):.1f}")
    -138.6
"""

from riskjax.agents.agent import Agent, power
from riskjax.agents.policies import Diffusion, Intending, Logistic, Pumping, Softmax
from riskjax.agents.scans import log_likelihood, play, trace

__all__ = [
    "Agent",
    "Diffusion",
    "Intending",
    "Logistic",
    "Pumping",
    "Softmax",
    "log_likelihood",
    "play",
    "power",
    "trace",
]
