"""The version of riskjax."""

__version__ = "0.2.0"
