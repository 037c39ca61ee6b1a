"""Files as people publish and save them, read as DataFrames. No cell is interpreted here."""
