"""Solvers for large systems."""
