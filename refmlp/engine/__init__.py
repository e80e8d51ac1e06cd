"""The arithmetic of a batch: the reference loops, and faster ways to the same bits."""
