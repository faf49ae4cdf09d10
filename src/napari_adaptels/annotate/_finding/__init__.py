"""Finding the outline of an object from clicks, and following it through a stack."""
