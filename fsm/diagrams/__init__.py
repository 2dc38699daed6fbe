"""Statecharts of both lifecycles, derived from their tables."""
