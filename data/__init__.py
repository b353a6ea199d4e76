"""Files to typed rows: reading, validation, the split, leak checks and output."""
