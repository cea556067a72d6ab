"""A web service on loopback that hands out a list in every usual way, and OAuth2 tokens. It prints its URL.

A request's query chooses its faults. Each request is logged in the file `requests`, as a line of JSON.
"""

import base64
import json
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit

SIZE = 2
SECRET = "s3cret +/:word"
ITEMS = [{"id": number, "changed": f"2024-05-0{number}T09:00:00Z"} for number in range(1, 6)]
# How many more requests each access token is good for. Of the refresh tokens, only the last works.
uses = {}
refresh_tokens = ["refresh-0"]


class Service(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, body, status=200, headers=None):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(data)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        fields = json.loads(body)["variables"] if body.startswith("{") else dict(parse_qsl(body))
        asked = dict(parse_qsl(url.query)) | fields
        headers = {name.lower(): value for name, value in self.headers.items()}
        with Path("requests").open("a") as log:
            print(json.dumps({"path": url.path, "time": time.time()} | asked | headers), file=log)
        if url.path == "/token":
            return self.grant(asked)
        if url.path == "/private":
            token = headers.get("authorization", "").removeprefix("Bearer ")
            uses[token] = uses.get(token, 0) - 1
            if uses[token] < 0:
                return self.answer({"refused": token}, 401)
        return self.page(url.path, asked)

    def do_POST(self):
        self.do_GET()

    def grant(self, asked):
        login = base64.b64decode(self.headers.get("Authorization", "Basic ").split(" ")[1]).decode()
        secret = asked.get("client_secret", unquote_plus(login.partition(":")[2]))
        token = f"access-{len(uses)}"
        answer = {"access_token": token, "expires_in": asked.get("lasts", 3600)}
        if asked["grant_type"] == "refresh_token":
            if asked["refresh_token"] != refresh_tokens[-1]:
                return self.answer({"error": "invalid_grant"}, 400)
            refresh_tokens.append(f"refresh-{len(refresh_tokens)}")
            answer["refresh_token"] = refresh_tokens[-1]
        elif secret != SECRET:
            return self.answer({"error": "invalid_client", "got": secret}, 401)
        uses[token] = int(asked.get("uses", 99))
        return self.answer(answer)

    def page(self, path, asked):
        start = int(asked.get("after") or asked.get("offset") or (int(asked.get("page", 1)) - 1) * SIZE)
        fault = asked.get("fault") if start == int(asked.get("at", SIZE)) else None
        if fault == "change" and not Path("changed").exists():
            Path("changed").touch()
            for _ in range(int(asked.get("count", 1))):
                ITEMS.append(ITEMS.pop(0) | {"changed": "2024-05-09T09:00:00Z"})
        since = asked.get("since", "")
        items = [item for item in ITEMS if item["changed"] >= since]
        shown = [] if fault == "empty" else items[start : start + SIZE]
        shown = [item | {"id": "x"} for item in shown] if fault == "bad" else shown
        has_more = start + SIZE < len(items) and fault != "stop"
        cursor = ("0" if fault == "circle" else str(start + SIZE)) if has_more else None
        kept = {name: value for name, value in asked.items() if name not in ("api_key", "base")}
        url = cursor and f"{asked.get('base', '')}{path}?{urlencode(kept | {'after': cursor})}"
        headers = {"X-Total": len(items), "Link": '</a,b>; title="x, rel=next"; rel=prev'}
        if url and "link" in asked:
            headers["Link"] += f', <{url}>; REL="last next"'
        document = {"items": shown, "next": cursor, "url": url, "has_more": has_more, "now": time.time()}
        if path == "/array":
            document = shown
        if path == "/xml":
            rows = "".join(f'<item id="{item["id"]}"/>' for item in shown)
            document = f"<list><next>{cursor or ''}</next>{rows}</list>"
        if fault == "message":
            document = "<error>busy</error>" if path == "/xml" else {"error": "busy"}
        if fault == "errors":
            document = {"items": None, "errors": [{"message": "timeout"}]}
        if fault == "odd":
            document = {"items": None, "reason": "quota"}
        if fault == "null":
            document = {"items": None, "now": time.time(), "total": 2}
        if fault == "bare":
            document = {"errors": [], "next_delivery": "soon"}
        if fault == "cut":
            document = json.dumps(document)[:20]
        self.answer(document, int(fault) if fault and fault.isdigit() else 200, headers)


server = ThreadingHTTPServer(("127.0.0.1", 0), Service)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
