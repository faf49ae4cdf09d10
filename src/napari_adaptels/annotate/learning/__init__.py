"""Learning from a few objects or strokes, and finding the rest in any image."""
