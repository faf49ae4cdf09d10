"""From an image as it is given to the features that every method segments."""
