"""Figures, HTML pages and result folders."""
