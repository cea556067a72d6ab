"""Serves httpbin and an SMTP server on loopback, from the folder that tests/net-servers.sh has made."""

import ssl
import sys
import threading
from collections import Counter
from pathlib import Path

from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Mailbox
from aiosmtpd.smtp import AuthResult
from flask import Response, request
from httpbin import app
from werkzeug.serving import make_server

PASSWORD = sys.argv[1].encode()
calls = Counter()


@app.route("/flaky/<name>/<int:failures>/<int:status>", methods=["GET", "POST"])
def flaky(name, failures, status):
    """Fails so many times, with the query as its headers, and then says how often it was called."""
    calls[name] += 1
    return (
        (f"call {calls[name]}", status, dict(request.args))
        if calls[name] <= failures
        else f"call {calls[name]}"
    )


@app.route("/cut")
def cut():
    return Response(iter([b"the start"]), headers={"Content-Length": "1000"})


@app.route("/latin")
def latin():
    return Response("café".encode("latin-1"), content_type=request.args["type"])


class Postbox(Mailbox):
    async def handle_RCPT(self, _server, _session, envelope, address, _options):
        if address.startswith("nobody@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"


def authenticate(_server, _session, _envelope, _mechanism, login):
    return AuthResult(success=login.password == PASSWORD, handled=False)


def port(name):
    return int(Path(f"{name}.port").read_text())


tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("server.pem", "server.key")
for name, options in {
    "smtp": {},
    "submission": {"tls_context": tls, "auth_required": True, "authenticator": authenticate},
    "smtps": {"ssl_context": tls},
}.items():
    Controller(Postbox("mail"), hostname="127.0.0.1", port=port(name), ready_timeout=60, **options).start()
secure = make_server("127.0.0.1", port("https"), app, threaded=True, ssl_context=tls)
threading.Thread(target=secure.serve_forever, daemon=True).start()
make_server("127.0.0.1", port("http"), app, threaded=True).serve_forever()
