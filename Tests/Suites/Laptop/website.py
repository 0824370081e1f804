"""A site at http://localhost:8000, whose page runs one WebAuthn ceremony after another.

A line that is written to the file /run/site-orders starts a ceremony: "register NAME", "sign-in NAME" with that
account's credential in the allow list, or "sign-in" with no list. The outcome, as python3-fido2 has verified it, is
printed as a line.
"""
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fido2.features
from fido2.server import Fido2Server

fido2.features.webauthn_json_mapping.enabled = True
server = Fido2Server({"id": "localhost", "name": "Test"}, verify_origin=lambda origin: origin == "http://localhost:8000")
state = None
newcomer = None
accounts = {}

PAGE = b"""<!doctype html><script type="module">
const post = async (path, body) => (await fetch(path, {method: "POST", body: JSON.stringify(body)})).json();
while (true) {
  const options = await post("/next", {});
  try {
    if (!options) {
      await new Promise(resolve => setTimeout(resolve, 1000));
    } else if (options.user) {
      const publicKey = {...PublicKeyCredential.parseCreationOptionsFromJSON(options), extensions: {prf: {}}};
      await post("/registered", await navigator.credentials.create({publicKey}));
    } else {
      const extensions = {prf: {eval: {first: new Uint8Array(8)}}};
      const publicKey = {...PublicKeyCredential.parseRequestOptionsFromJSON(options), extensions};
      await post("/signed-in", await navigator.credentials.get({publicKey}));
    }
  } catch (error) {
    await post("/failed", error.name);
  }
}
</script>"""


def next_ceremony():
    global state, newcomer
    with open("/run/site-orders", "r+") as orders:
        words = orders.read().split()
        orders.truncate(0)
    if not words:
        return None
    if words[0] == "register":
        newcomer = words[1]
        user = {"id": newcomer.encode(), "name": newcomer, "displayName": newcomer}
        # For this pair of wishes, Chromium asks for credProtect 3.
        options, state = server.register_begin(user, resident_key_requirement="required", user_verification="preferred")
    else:
        options, state = server.authenticate_begin([accounts[name] for name in words[1:]], user_verification="preferred")
    return {**dict(options)["publicKey"], "timeout": 600000}


def outcome(path, body):
    if path == "/registered":
        data = server.register_complete(state, body)
        accounts[newcomer] = data.credential_data
        return f"registered {newcomer}, credProtect {(data.extensions or {}).get('credProtect')}"
    if path == "/signed-in":
        credential = server.authenticate_complete(state, list(accounts.values()), body)
        name = next(name for name in accounts if accounts[name] == credential)
        has_prf = "results" in body["clientExtensionResults"].get("prf", {})
        return f"signed in as {name}" + (", with PRF" if has_prf else "")
    return f"failed: {body}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(PAGE)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/next":
            return self.reply(json.dumps(next_ceremony()).encode())
        try:
            print(outcome(self.path, body), flush=True)
        except Exception as error:
            print("not verified:", repr(error), flush=True)
        self.reply(b"null")

    def reply(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


ThreadingHTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
