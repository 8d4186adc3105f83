"""Durable training jobs: the queue, and the workers that run it."""
