"""Scoring found cells against the truth."""
