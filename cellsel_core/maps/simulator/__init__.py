"""Simulated micrographs with exact labels: all that the shipped networks have ever seen."""
