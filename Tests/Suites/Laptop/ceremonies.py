"""python3-fido2's client and server, with the security key between them. Usage: ceremonies.py register|sign-in"""
import pickle
import sys

from fido2.attestation import PackedAttestation
from fido2.client import ClientError, Fido2Client
from fido2.hid import CtapHidDevice
from fido2.server import Fido2Server
from fido2.webauthn import AttestedCredentialData


def check_attestation(attestation, client_hash):
    PackedAttestation().verify(attestation.att_stmt, attestation.auth_data, client_hash)


client = Fido2Client(next(CtapHidDevice.list_devices()), "https://example.org")
server = Fido2Server({"id": "example.org", "name": "Example"}, attestation="direct", verify_attestation=check_attestation)


def register(name, known):
    options, state = server.register_begin(
        {"id": name.encode(), "name": name}, known, resident_key_requirement="required", user_verification="required"
    )
    made = client.make_credential({**options["publicKey"], "extensions": {"prf": {}}})
    return server.register_complete(state, made.client_data, made.attestation_object).credential_data


def sign_in(credentials, allowed):
    """Returns each account's name and its two secrets."""
    options, state = server.authenticate_begin(allowed, user_verification="required")
    salts = {"prf": {"eval": {"first": b"one", "second": b"two"}}}
    choices = client.get_assertion({**options["publicKey"], "extensions": salts})
    results = {}
    for index in range(len(choices.get_assertions())):
        got = choices.get_response(index)
        server.authenticate_complete(state, credentials, got.credential_id, got.client_data, got.authenticator_data, got.signature)
        results[got.user_handle] = dict(got.extension_results["prf"]["results"])
    return results


if sys.argv[1] == "register":
    credentials = [register(name, []) for name in ("ann", "bea")]
    try:
        register("ann", credentials)
        sys.exit("the exclude list was ignored")
    except ClientError as error:
        assert error.code == ClientError.ERR.DEVICE_INELIGIBLE, error
    secrets = sign_in(credentials, None)
    assert len({secret for pair in secrets.values() for secret in pair.values()}) == 4, secrets
    pickle.dump(([bytes(each) for each in credentials], secrets), open("site.state", "wb"))
else:
    stored, secrets = pickle.load(open("site.state", "rb"))
    credentials = [AttestedCredentialData(each) for each in stored]
    assert sign_in(credentials, credentials[:1]) == {b"ann": secrets[b"ann"]}
