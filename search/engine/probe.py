"""`python -m search.engine.probe ADDRESS` prints what keeps this machine out of that cluster.

Given a wrong address, `ray.init` retries for minutes and cannot be stopped. A process can.
"""

import socket
import sys

CONNECT_SECONDS = 5


def obstacle(address: str) -> str:
    """What stands in the way, or nothing."""
    from ray._common.usage.usage_lib import get_cluster_metadata
    from ray._private import services, utils
    from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
    from ray._raylet import GcsClient  # type: ignore[attr-defined]
    from ray.exceptions import AuthenticationError

    try:
        address = services.canonicalize_bootstrap_address(address) or address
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
        ensure_token_if_auth_enabled(create_token_if_missing=False)
        client = GcsClient(address=address)
        metadata = get_cluster_metadata(client) or {}
    except AuthenticationError:
        return (
            "this machine does not have the cluster's token. Put what `ray get-auth-token` prints "
            "on the head in ~/.ray/auth_token or RAY_AUTH_TOKEN. If the cluster has no token, "
            "set RAY_AUTH_MODE=disabled"
        )
    except Exception:
        return f"what answers at {address} is not the head of a Ray cluster (often port 6379)"

    try:
        if metadata:
            utils.check_version_info(metadata, "")
    except RuntimeError:
        ours = utils.compute_version_info()
        return (
            f"it runs Ray {metadata['ray_version']} on Python {metadata['python_version']}, and "
            f"this is Ray {ours[0]} on Python {ours[1]}. Both must be the same"
        )
    nodes = {node.node_id.hex() for node in client.get_all_node_info().values()}
    if nodes.isdisjoint(services.find_node_ids()):
        return (
            "this machine is not one of its nodes. Run the search on the head, with `ray exec` "
            "or `ray job submit`"
        )
    return ""


if __name__ == "__main__":
    print(f"obstacle: {obstacle(sys.argv[1])}")
