"""The standard intrinsics that more than one pass knows."""

# Each takes a function and a placed value, and calls the function where the value is.
MAPS = ("federated_map", "federated_map_all_equal", "federated_apply")
