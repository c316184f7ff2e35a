"""The experiments behind `reproduce`, their claims and their figures."""
