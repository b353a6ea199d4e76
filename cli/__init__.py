"""The command-line interface. Heavy libraries are imported only when a command needs them."""
