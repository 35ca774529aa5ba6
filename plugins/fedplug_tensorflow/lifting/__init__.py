"""The TensorFlow side of the pass `lift-folds`. `splitting` is the way in."""
