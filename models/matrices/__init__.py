"""Design matrices that are generated a tile at a time, and never stored whole."""
