"""The `compiled` strategy.

`fusion` gathers client work into stages, by the order that `scheduling` gives. At each call,
`planning` chooses how a stage runs, and `strategy` runs its shards, one on each core.
`forecast` asks `planning` the same before any call, for `explain`.
"""
