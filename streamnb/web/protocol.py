"""uvicorn's HTTP/1.1, mended for requests that offer another protocol.

Java's own client and `curl --http2` send `Upgrade: h2c`. httptools takes whatever follows such
headers for the other protocol, so the body is lost. uvicorn's other parser, h11, keeps it, but
nearly doubles the time of a short request.
"""

from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class DecliningUpgrades(HttpToolsProtocol):
    """Parses such a request a second time, without its Upgrade header."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.parser = _Parser(self)

    def on_headers_complete(self) -> None:
        if not self.is_offer():
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self.is_offer():
            super().on_message_complete()

    def is_offer(self) -> bool:
        return self.parser.should_upgrade() and b"upgrade" in dict(self.headers)


class _Parser(httptools.HttpRequestParser):
    def __init__(self, protocol: DecliningUpgrades) -> None:
        super().__init__(protocol)
        self.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn's own has
        self._protocol = protocol

    def feed_data(self, data: Any) -> None:
        protocol = self._protocol
        while True:
            try:
                return httptools.HttpRequestParser.feed_data(protocol.parser, data)
            except httptools.HttpParserUpgrade as offer:
                if not protocol.is_offer():
                    raise
                method, version = protocol.parser.get_method(), protocol.parser.get_http_version()
                lines = [b"%b %b HTTP/%b" % (method, protocol.url, version.encode())]
                lines += [b": ".join(pair) for pair in protocol.headers if pair[0] != b"upgrade"]
                data = b"\r\n".join([*lines, b"", data[offer.args[0] :]])
                protocol.parser = _Parser(protocol)
