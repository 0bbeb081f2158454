"""Agents: pure JAX functions, and the scans that run them."""

from riskjax.agents.agent import Agent, power
from riskjax.agents.policies import Diffusion, Logistic, Pumping, Softmax
from riskjax.agents.scans import log_likelihood, play, trace

__all__ = ["Agent", "Diffusion", "Logistic", "Pumping", "Softmax", "log_likelihood", "play", "power", "trace"]
