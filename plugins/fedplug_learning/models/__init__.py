"""Keras models, and their form as pure functions."""
