"""Federated training, and the testing of what it learns."""
