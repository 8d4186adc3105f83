"""The data folder: named models, the active one, and the key."""
