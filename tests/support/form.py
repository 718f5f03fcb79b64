"""The fault suite's two forms. `make faults` runs the long one."""

import os

_FORM = os.environ.get("STREAMNB_TEST_FAULTS") or "short"
if _FORM not in ("short", "long"):
    raise ValueError(f"STREAMNB_TEST_FAULTS is {_FORM!r}; set it to short or long")

IS_LONG = _FORM == "long"
KILLS, MESSAGES = (50, 200_000) if IS_LONG else (4, 6_000)
