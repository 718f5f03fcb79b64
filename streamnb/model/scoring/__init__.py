"""The scorer for classes: from counts and vectors to calibrated probabilities."""
