"""The commands of docs/erasure.md, as they are written there."""

import os
import re
import subprocess
import sysconfig
from collections import Counter
from pathlib import Path

from tests.support.judge import exported, settle, unpack
from tests.support.traffic import Traffic
from tests.support.waiting import PATIENCE, until

PAGE = Path(__file__).parents[2] / "docs" / "erasure.md"
PERSON = "quixotl"


def test_the_recipe_erases_one_person_and_keeps_the_rest(service, cluster, tmp_path):
    variables, export, run, train, delete = re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.S)
    old, new = service.name, f"{service.name}-2"
    users_topics = {role: service.topic(role) for role in ("messages", "feedback", "predictions")}
    service.environment |= {f"STREAMNB_{r.upper()}_TOPIC": t for r, t in users_topics.items()}
    service.environment |= {"OLD": old, "NEW": new}
    service.environment["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    assert set(re.findall(r"(\w+)=", variables)) <= set(service.environment)

    def shell(script):
        options = {"cwd": tmp_path, "env": service.environment, "timeout": PATIENCE}
        subprocess.run(["sh", "-eu", "-c", script], check=True, **options)

    def places_with_the_text():
        topics = {t for t in cluster.topics() if t.startswith(old)} - set(users_topics.values())
        contents = {topic: repr([_opened(r) for r in cluster.read(topic)]) for topic in topics}
        files = {str(f.relative_to(tmp_path)): f for f in tmp_path.rglob("*") if f.is_file()}
        contents |= {name: file.read_text("latin-1") for name, file in files.items()}
        return {place for place, content in contents.items() if PERSON in content.lower()}

    traffic = Traffic(service)
    (tmp_path / ".streamnb").mkdir()
    worker = service.start(directory=tmp_path / ".streamnb" / old)
    traffic.message("by-name", f"I am {PERSON.title()}, refund me", "billing")
    traffic.message("by-id", "my parcel is late", "delivery")
    traffic.message("unlabelled", f"{PERSON} again")
    traffic.message("another", "my card is locked", "billing")
    traffic.raw("messages", f"{PERSON} is not JSON", "invalid_json")
    traffic.send(300)
    traffic.finish()
    settle(service)
    worker.stop()
    stores = {f"{old}.lessons", f"{old}.seen", f"{old}.dead-letters", f".streamnb/{old}/ledger.db"}
    assert places_with_the_text() >= stores
    (tmp_path / "erase.txt").write_text(f'{PERSON}\n"id":"by-id"\n')

    shell(export)
    command = ["sh", "-c", f'cd "{tmp_path}" && exec {run}']
    worker = service.launch(command, tmp_path / ".streamnb" / new).ready()
    shell(train)
    shell(delete)

    traffic.label("another", "access")
    traffic.flush()
    kept = traffic.account.standing()
    del kept["by-name"], kept["by-id"]
    until(lambda: worker.series("model_examples") == Counter(kept.values()), "the correction")
    assert worker.metric("messages_total") == 0
    worker.stop()
    service.environment["STREAMNB_NAME"] = new
    assert exported(service) == kept
    assert not places_with_the_text()


def _opened(record):
    return unpack(record.value()) if record.value().startswith(b"SNB") else record.value()
