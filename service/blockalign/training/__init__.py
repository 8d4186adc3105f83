"""Learning models from labelled faces, and measuring them."""
