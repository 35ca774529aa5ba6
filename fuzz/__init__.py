"""Harnesses that give fedplug damaged input. docs/limits.md has the commands."""
