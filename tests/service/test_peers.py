"""The workers of a name compare their settings."""


def test_a_worker_whose_settings_differ_says_which(new_world, caplog):
    world = new_world(workers=2)
    world.run()
    assert "other values" not in caplog.text
    world.start(text_field=("body",), top_classes=2)
    world.run(15)
    assert "other values for --text-field, --top-classes; give" in caplog.text
