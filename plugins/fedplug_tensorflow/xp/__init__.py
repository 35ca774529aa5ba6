"""What a kernel computes with in a TensorFlow graph."""
