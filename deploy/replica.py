"""Usage: replica.py VOLUME COMMAND...

Compose gives every replica the same volume and no stable number. This claims the first of
VOLUME/1, VOLUME/2, ... that no running replica holds, and becomes the command with that as its
state directory. A restarted replica thus takes up a directory that a stopped one left, with the
checkpoints and the Kafka identity in it.
"""

import fcntl
import itertools
import os
import sys
from pathlib import Path


def claim_directory(volume: Path) -> Path:
    for number in itertools.count(1):
        claim = os.open(volume / f"{number}.claim", os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            os.close(claim)
    os.set_inheritable(claim, True)  # the claim then lasts exactly as long as the command
    return volume / str(number)


if __name__ == "__main__":
    _, volume, *command = sys.argv
    os.environ["STREAMNB_STATE_DIR"] = str(claim_directory(Path(volume)))
    os.execvp(command[0], command)
