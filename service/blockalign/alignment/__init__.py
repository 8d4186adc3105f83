"""From pixels to landmarks: features, the cascade, the model file and the detector."""
