"""Probability distributions, and the invertible maps that make one from another."""
