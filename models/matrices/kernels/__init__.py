"""The compiled row loops of the design matrices."""
