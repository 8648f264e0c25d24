"""Runs TLC on the models, strictly, and tells counterexamples as stories."""
