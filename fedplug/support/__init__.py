"""Helpers that know nothing of federated computation."""
