"""A user's table: reading the file, giving its columns roles, and predicting its rows."""
