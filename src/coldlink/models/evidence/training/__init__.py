"""Training of the evidence model's weights."""
