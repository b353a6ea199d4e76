"""A run's settings, the errors shown to users, and the process's environment. Anyone may import these."""
