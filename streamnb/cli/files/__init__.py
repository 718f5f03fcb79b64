"""Users' files, as rows. `reader.read_rows` is the way in."""
