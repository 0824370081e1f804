"""A site at http://localhost:8000 whose page registers a passkey and signs in. It exits with 0 once both have verified."""
import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fido2.features
from fido2.server import Fido2Server

fido2.features.webauthn_json_mapping.enabled = True
server = Fido2Server({"id": "localhost", "name": "Test"}, verify_origin=lambda origin: origin == "http://localhost:8000")
state = None
credentials = []

PAGE = b"""<!doctype html><script type="module">
const post = async (path, body) => (await fetch(path, {method: "POST", body: JSON.stringify(body)})).json();
try {
  const creation = PublicKeyCredential.parseCreationOptionsFromJSON(await post("/begin", {}));
  const made = await navigator.credentials.create({publicKey: {...creation, extensions: {prf: {}}}});
  const request = PublicKeyCredential.parseRequestOptionsFromJSON(await post("/registered", made));
  const salt = {prf: {eval: {first: new Uint8Array(8)}}};
  await post("/signed-in", await navigator.credentials.get({publicKey: {...request, extensions: salt}}));
} catch (error) {
  await post("/failed", String(error));
}
</script>"""


def answer(path, body):
    global state
    if path == "/begin":
        user = {"id": b"ann", "name": "ann", "displayName": "Ann"}
        options, state = server.register_begin(user, resident_key_requirement="required", user_verification="required")
    elif path == "/registered":
        credentials.append(server.register_complete(state, body).credential_data)
        options, state = server.authenticate_begin(credentials, user_verification="required")
    else:
        assert path == "/signed-in", body
        server.authenticate_complete(state, credentials, body)
        assert body["clientExtensionResults"]["prf"]["results"]["first"]
        os._exit(0)
    return json.dumps({**dict(options)["publicKey"], "timeout": 600000}).encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(PAGE)

    def do_POST(self):
        try:
            self.reply(answer(self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
        except Exception as error:
            print(self.path, repr(error), flush=True)
            os._exit(1)

    def reply(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(body)


ThreadingHTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
