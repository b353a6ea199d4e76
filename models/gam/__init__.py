"""The generalised additive model, which users call smooth terms. docs/gam.md gives its mathematics."""
