"""Sequences as `tf.data` datasets: into payloads, out of them, and read from clients."""
