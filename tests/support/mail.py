"""One e-mail, read as the only text of a record."""

from streamnb.engine.records.text import mail
from streamnb.engine.records.text.limits import Budget


def read_mail(data):
    return mail.read_mail(data, Budget())
