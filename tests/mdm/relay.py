#!/usr/bin/env python3
"""Stands in front of a served hub on loopback, logs each request, and misbehaves on demand.

    relay.py HUB_URL LOG_FOLDER [OPERATION:FAULT[:TIMES] ...]

It hides what only a hub does, and as Talend's server does, it keeps a session in a cookie and
ignores `skip` in a search with no limit. A fault strikes the requests whose first line or body
holds OPERATION. With MUTUAL_TLS set, it shows `server.pem` and wants `client.pem`.
"""

import http.client
import itertools
import os
import re
import ssl
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

HUB, LOG = urlsplit(sys.argv[1]), Path(sys.argv[2])
FAULTS = [(*rule.split(":"), "1000")[:3] for rule in sys.argv[3:]]
STRUCK = [itertools.count(1) for _ in FAULTS]
NUMBERS = itertools.count(1)
PAGE = b"<!DOCTYPE html><html><style>p{}</style><h1>Back at noon</h1><form></form></html>"
FAULT = (
    b'<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><s:Fault>'
    b"<faultcode>s:Server</faultcode><faultstring>; nested exception is: \n\tThe index is offline."
    b"\n\tat com.example.Storage.fetch(Storage.java:1)</faultstring></s:Fault></s:Body></s:Envelope>"
)
VETOED = (
    b'<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><Response><return>'
    b"<conceptName>Product</conceptName></return></Response></s:Body></s:Envelope>"
)
INSTEAD = {"busy": (503, PAGE), "page": (200, PAGE), "crash": (500, PAGE), "fault": (500, FAULT)}


class Relay(BaseHTTPRequestHandler):
    def relay(self) -> None:
        size = int(self.headers.get("Content-Length", 0))
        if any(name == "sips" and operation in self.path for operation, name, _ in FAULTS):
            # It takes the request at 8 MB a second.
            for start in range(0, size, 80_000):
                self.rfile.read(min(80_000, size - start))
                time.sleep(0.01)
            return self.answer(200, b"")
        body = self.rfile.read(size)
        head = f"{self.command} {self.path}\nCookie: {self.headers.get('Cookie')}\n\n"
        (LOG / f"{next(NUMBERS):04}").write_bytes(head.encode() + body)
        due = (
            rule
            for rule, count in zip(FAULTS, STRUCK, strict=True)
            if rule[0].encode() in head.encode() + body and next(count) <= int(rule[2])
        )
        fault = next((name for _, name, _ in due), "")
        if fault in INSTEAD:
            return self.answer(*INSTEAD[fault])
        if fault == "redirect":
            return self.answer(307, b"", Location=f"http://localhost:{server.server_port}/elsewhere")
        if fault in ("slow", "silent"):
            time.sleep(5 if fault == "slow" else 600)
        if fault == "veto":
            # As after a before-saving warning or a before-deleting error, nothing is done,
            # and no fault says so.
            return self.answer(200, VETOED)
        if re.search(rb"<maxItems>(0|-\d+|2147483647)<", body):
            body = re.sub(rb"<skip>\d+<", b"<skip>0<", body)
        if fault == "blank":
            # The user has no language, so each condition on it is dropped.
            body = re.sub(rb"(?s)<whereItem>.*user_context\.language.*</whereItem>", b"", body)
        if fault == "capped":
            body = re.sub(rb"<maxItems>\d+<", b"<maxItems>1<", body)
        if fault == "ties":
            # A row of the first page comes again, and the last is never seen.
            body = re.sub(rb"<skip>([1-9]\d*)<", lambda skip: b"<skip>%d<" % (int(skip[1]) - 1), body)
        hub = http.client.HTTPConnection(HUB.netloc)
        headers = {name: value for name, value in self.headers.items() if name.lower() != "content-length"}
        hub.request(self.command, self.path, body, headers)
        reply = hub.getresponse()
        content = reply.read()
        if fault == "frank":
            self.server_version, self.sys_version = reply.getheader("Server", ""), ""
        if fault == "unordered":
            content = content.replace(b"<name>", b"<sortField>None</sortField><name>")
        if fault == "unchanged":
            content = re.sub(rb"<ids>[^<]*</ids>", b"", content)
        if fault == "recount":
            content = re.sub(rb"totalCount&gt;\d+", b"totalCount&gt;2", content)
        if fault == "empty":
            content = re.sub(rb"(?s)<strings>&lt;result.*</strings>", b"", content)
        if fault == "unfinished":
            content = content[: content.rindex(b"<strings>")]
        return self.answer(reply.status, content, sent=len(content) - 40 if fault == "cut" else None)

    def answer(self, status: int, content: bytes, sent: int | None = None, **headers: str) -> None:
        self.send_response(status)
        for name, value in (headers | {"Set-Cookie": "JSESSIONID=7; Path=/"}).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:sent])

    def log_message(self, *_: object) -> None:
        pass

    do_GET = do_POST = do_PUT = do_DELETE = relay


LOG.mkdir()
server = ThreadingHTTPServer(("127.0.0.1", 0), Relay)
scheme = "https" if "MUTUAL_TLS" in os.environ else "http"
if scheme == "https":
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="client.pem")
    tls.load_cert_chain("server.pem", "server.key")
    tls.verify_mode = ssl.CERT_REQUIRED
    server.socket = tls.wrap_socket(server.socket, server_side=True)
print(f"{scheme}://127.0.0.1:{server.server_port}{HUB.path}", flush=True)
server.serve_forever()
