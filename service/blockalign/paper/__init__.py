"""The paper's own system and experiment, on the product's engine."""
