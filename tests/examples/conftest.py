from tests.testing.local import local_strategies

__all__ = ["local_strategies"]
