"""How this machine is known on the local network."""

import socket
from ipaddress import ip_address

import psutil

from throughline_site.core import team
from throughline_site.core.refusals import WrongState

_NOT_A_WAY_IN = ("docker", "br-", "veth", "virbr", "vmnet", "vboxnet", "tun", "utun")


def _addresses() -> list[str]:
    """The likeliest first: a private address of a real interface."""
    up = {name for name, status in psutil.net_if_stats().items() if status.isup}
    found = [
        (name.startswith(_NOT_A_WAY_IN), not ip_address(one.address).is_private, one.address)
        for name, addresses in psutil.net_if_addrs().items()
        for one in addresses
        if name in up and one.family == socket.AF_INET and not one.address.startswith(("127.", "169.254."))
    ]
    return [address for *_, address in sorted(found)]


def lan_url(port: int) -> str:
    if team.services():
        raise WrongState("A team's pages need HTTPS; put a proxy in front, and pair with `throughline pair --url`.")
    if not (addresses := _addresses()):
        raise WrongState("This machine has no address on a network; connect it to the one that your phone is on.")
    return f"http://{addresses[0]}:{port}"


def own_names() -> list[str]:
    return [*_addresses(), f"{socket.gethostname().lower().partition('.')[0]}.local"]
