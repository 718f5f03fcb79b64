"""What the page's overview shows: the present, and how it came about."""
