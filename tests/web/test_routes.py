"""Routes that must refuse what is out of date, and heed their queries. All is in this process."""

from streamnb.admin.erasing import erase
from streamnb.engine.log import batches
from streamnb.engine.log.seen import Erasure
from streamnb.service.io.reading import read_visible
from streamnb.web.live import backend as live
from tests.support.waiting import until


def test_an_answer_to_an_edited_message_or_on_a_stale_row_is_refused(in_memory):
    def status(route, **body):
        return api.http.post(f"/v1/{route}", json={"id": "m", "source": "ann"} | body).status_code

    api = in_memory()
    api.enqueue({"id": "m", "text": "first"})
    first = api.queued()["m"]
    api.post("predict", {"id": "m", "text": "edit"})
    edit = until(lambda: (x := api.queued()["m"])["text"] == "edit" and x, "the edit")
    answers = [status("answer", page="p", time=x["time"], label="a") for x in (first, edit)]
    assert answers == [409, 202]

    until(lambda: api.label_of("m"), "the label")
    [row] = api.post("labels", {})["rows"]
    api.post("feedback", {"id": "m", "label": "b", "source": "bob"})
    assert status("relabel", sequence=row["sequence"], label=None) == 409
    until(lambda: api.label_of("m") == ("b", "bob"), "Bob's label")
    rows = [row, *api.post("labels", {})["rows"]]
    assert [status("relabel", sequence=x["sequence"], label=None) for x in rows] == [409, 202]


def test_an_erased_id_is_not_stored_again_by_a_model_that_has_fallen_behind(in_memory, monkeypatch):
    started, start = [], live.Backend.start
    monkeypatch.setattr(live.Backend, "start", lambda self: started.append(self) or start(self))
    api, message = in_memory(), {"id": "m", "text": "secret"}
    [backend] = started
    api.enqueue(message)
    with monkeypatch.context() as patch:
        patch.setattr(backend.model, "step", lambda: True)
        patch.setattr(live, "_RELEARN_SECONDS", 0)
        erase(backend.settings, backend.transport, Erasure(ids=("m",)), lambda *_: None)
        assert api.http.get("/v1/model").status_code == 503  # which probes Kafka
        for route, body in ("predict", message), ("feedback", message | {"label": "a"}):
            assert api.http.post(f"/v1/{route}", json=body).status_code == 503
        assert api.post("predict", {"text": "no id"})
    api.post("predict", message)
    records = read_visible(backend.transport, backend.settings.topics.seen)
    assert "secret" not in str([batches.unpack_seen(record) for record in records])


def test_descriptions_and_queries_go_to_their_own_output_and_tenant(in_memory):
    api = in_memory(
        label_field=("team", "priority"),
        classes=("priority:high,low",),
        describe=("high=Urgent",),
        tenant_field="org",
    )
    team, priority = (x["classes"] for x in api.post("status", {"page": "p"})["outputs"])
    assert (team, priority[0]) == ([], {"label": "high", "description": "Urgent"})

    labels = {"label": "billing", "outputs": {"priority": "low"}}
    api.post("feedback", {"text": "fee", "tenant": "acme"} | labels)
    until(lambda: api.get("model", output="priority")["examples"] == {"low": 1}, "the labels")
    assert api.get("model", output="team")["examples"] == {"billing": 1}
    assert api.http.get("/v1/model?output=other").status_code == 422
    assert [bool(api.get("diagnosis", tenant=x)["labels"]) for x in ("acme", "other")] == [1, 0]
