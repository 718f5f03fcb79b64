"""The table of counts: how it is changed, stored, kept within its limits and explained."""
