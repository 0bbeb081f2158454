"""Agents: pure JAX functions, and the scans that run them."""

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
