"""Gets a connect token for a user whom the studio has authenticated.

Prints the character's id. TICKMESH_API_KEY is a key that may issue tokens;
`tickmesh dev` needs none.
"""

import argparse
import os
import sys
import time
from pathlib import Path
from typing import Any

import grpc

# grpcio-tools compiles the .proto files at import, and looks for them on sys.path.
sys.path.append(str(Path(__file__).resolve().parents[2] / "proto"))
messages: Any
services: Any
messages, services = grpc.protos_and_services("tickmesh/admin/v1/account.proto")


def connect(url: str) -> grpc.Channel:
    """Opens a channel to control. A backend keeps one for all its logins."""
    if url.startswith("https://"):
        trust = grpc.ssl_channel_credentials()
        return grpc.secure_channel(url.removeprefix("https://").rstrip("/"), trust)
    return grpc.insecure_channel(url.removeprefix("http://").rstrip("/"))


def issue_token(channel: grpc.Channel, account: str, name: str) -> tuple[bytes, int]:
    """Returns a token, which works once within 60 s, and the character's id."""
    key = os.environ.get("TICKMESH_API_KEY")
    request = messages.IssueTokenRequest(account_id=account, character_name=name, wait_in_queue=True)
    while True:
        response = services.AccountServiceStub(channel).IssueToken(
            request,
            metadata=[("authorization", f"Bearer {key}")] if key else [],
            timeout=10,
        )
        if not response.queue_place:
            return response.token, response.character_id
        # A real backend returns both numbers to the game, which asks it again.
        print(f"place {response.queue_place} in the login queue", file=sys.stderr)
        time.sleep(response.retry_after_s)


def main() -> None:
    """Writes the token to a file. A real backend sends it to the game over HTTPS."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--control", default="http://127.0.0.1:7700", metavar="URL")
    parser.add_argument("account", help="the studio's own id of the user")
    parser.add_argument("character", help="its name; a new one is created")
    parser.add_argument("token_file")
    args = parser.parse_args()

    try:
        with connect(args.control) as channel:
            token, character_id = issue_token(channel, args.account, args.character)
        # Whoever has the token can play as the character, so only we may read it.
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
        with open(os.open(args.token_file, flags, 0o600), "wb") as file:
            file.write(token)
    except grpc.RpcError as error:
        sys.exit(f"error: {error.code().name}: {error.details()}")
    except OSError as error:
        sys.exit(f"error: {error}")
    print(character_id)


if __name__ == "__main__":
    main()
