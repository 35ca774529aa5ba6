"""Examples: where they come from, and how clients share them. Nothing here needs TensorFlow."""
