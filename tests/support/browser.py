"""What a person does on the page, and a real proxy to put before it."""

import shutil
import subprocess
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.support.kafka import unavailable
from tests.support.waiting import PATIENCE

_NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    scgi_temp_path scgi; uwsgi_temp_path uwsgi;
    server {{
        listen 127.0.0.1:{port};
        location /labelling/ {{
            auth_basic labels;
            auth_basic_user_file {users};
            proxy_set_header X-Forwarded-User $remote_user;
            proxy_pass {upstream}/;
        }}
    }}
}}
"""


@contextmanager
def nginx(folder, port, upstream, user, password):
    """It asks for a login, names the user in X-Forwarded-User, and serves under a prefix."""
    program = shutil.which("nginx") or unavailable("no nginx: install Debian's nginx")
    users, config = folder / "users", folder / "nginx.conf"
    users.write_text(f"{user}:{{PLAIN}}{password}\n")
    config.write_text(_NGINX.format(port=port, upstream=upstream, users=users))
    with subprocess.Popen([program, "-p", folder, "-c", config, "-e", "stderr"]) as process:
        try:
            yield f"http://127.0.0.1:{port}/labelling/"
        finally:
            process.terminate()
            process.wait(PATIENCE)


def sign_in(page, name):
    page.get_by_label("Your name").fill(name)
    page.keyboard.press("Enter")


def expect_idle(page):
    expect(page.locator("#review")).not_to_have_attribute("aria-busy", "true")


def expect_message(page, text):
    expect(page.locator("#text")).to_have_text(text)
    expect_idle(page)


def expect_nothing_to_review(page):
    expect(page.get_by_role("heading", name="Nothing to review")).to_be_visible()
    expect_idle(page)


def name_class(page, label):
    """A new one, which is the last that the search offers."""
    page.keyboard.press("/")
    page.keyboard.type(label)
    for _ in range(page.get_by_role("option").count()):
        page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#answers strong").first).to_have_text(label)
