"""Codebooks: learning them, and encoding one picture's local features with them."""
