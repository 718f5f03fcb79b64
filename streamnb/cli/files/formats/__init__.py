"""One module for each kind of file. `choice.open_items` is the way in."""
