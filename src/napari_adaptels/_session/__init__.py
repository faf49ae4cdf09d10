"""What a window has in hand: the image, its settings, result, annotations and jobs. No Qt."""
