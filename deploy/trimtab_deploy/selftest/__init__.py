"""Faults played against the real service, for the sign-off of a gateway."""
