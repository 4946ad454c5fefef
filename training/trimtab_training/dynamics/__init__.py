"""Forward and inverse NARX models of a plant, from a record of its input and output."""
