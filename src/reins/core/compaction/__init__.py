"""Summaries and clearing."""
