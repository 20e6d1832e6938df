"""What every method implements, and the batches in which it is called."""
