"""Errors for options passed through to a client. They name no value, which may be a secret."""

import difflib
from collections.abc import Collection

from streamnb.errors import StreamnbError


def reserved_option(name: str) -> StreamnbError:
    return StreamnbError(
        f"the client option {name} is set by streamnb, whose guarantees rest on it; "
        "remove it, and use streamnb's own setting if there is one"
    )


def unknown_option(name: str, client: str, known: Collection[str] = ()) -> StreamnbError:
    alike = difflib.get_close_matches(name, known, n=1)
    remedy = f"did you mean {alike[0]}?" if alike else "use the name in that client's documentation"
    return StreamnbError(f"the {client} client has no option {name!r}; {remedy}")


def unusable_options(names: Collection[str], client: str) -> StreamnbError:
    return StreamnbError(
        f"the {client} client refuses the value of {' or '.join(sorted(names))}; "
        "see that client's documentation for what it accepts"
    )
