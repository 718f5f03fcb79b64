"""Features, counts, scoring and calibration. Importing this package loads none of them."""
