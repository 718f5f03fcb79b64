"""With an encoder, the API and the page answer from descriptions before any label."""

from tests.support.synonyms import synonym_encoders

__all__ = ["synonym_encoders"]


def test_the_first_message_gets_an_uncertain_answer(in_memory, synonym_encoders):
    api = in_memory(encoder="any/one", describe=("billing=a refund", "shipping=a parcel"))
    [answer] = api.post("predict", [{"text": "reimburse me"}])
    assert (answer["label"], answer["uncertain"]) == ("billing", True)
    api.enqueue({"id": "m1", "text": "my package"})
    assert api.queued()["m1"]["label"] == "shipping"
