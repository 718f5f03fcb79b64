"""Debezium's change events: what each means for the model, and the values in its rows."""
