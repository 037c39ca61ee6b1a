"""`python -m search.engine.probe ADDRESS` prints what keeps this machine out of that cluster.

Given a wrong address, `ray.init` retries for minutes and cannot be stopped. A process can.
"""

import platform
import socket
import sys

import ray
from ray.exceptions import AuthenticationError

from search.engine import private

CONNECT_SECONDS = 5


def obstacle(address: str) -> str:
    """What stands in the way, or nothing."""
    try:
        address = private.resolve(address)
    except ConnectionError:
        return "no Ray cluster is running on this machine"
    except (OSError, ValueError) as error:
        return str(error)
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        return f"nothing answers at {address}: {error}"

    try:
        head = private.Head(address)
    except AuthenticationError:
        return (
            "this machine does not have the cluster's token. Put what `ray get-auth-token` prints "
            "on the head in ~/.ray/auth_token or RAY_AUTH_TOKEN. If the cluster has no token, "
            "set RAY_AUTH_MODE=disabled"
        )
    except Exception:
        return f"what answers at {address} is not the head of a Ray cluster (often port 6379)"

    if theirs := head.other_versions():
        return (
            f"it runs Ray {theirs[0]} on Python {theirs[1]}, and this is Ray {ray.__version__} on "
            f"Python {platform.python_version()}. Both must be the same"
        )
    if not head.has_node_here():
        return (
            "this machine is not one of its nodes. Run the search on the head, with `ray exec` "
            "or `ray job submit`"
        )
    return ""


if __name__ == "__main__":
    print(f"obstacle: {obstacle(sys.argv[1])}")
