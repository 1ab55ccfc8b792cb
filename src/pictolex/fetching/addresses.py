"""Which addresses may be connected to: public ones, and the hosts and ports that the user named."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple

from urllib3.util import Url, parse_url

from pictolex.core.errors import InputError
from pictolex.fetching.failures import UnusableError

PORTS = {"http": 80, "https": 443}
UNICAST = ip_network("2000::/3")
NAT64 = ip_network("64:ff9b::/96")


class Place(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def is_within(self, *domains: str) -> bool:
        return any(f".{self.host}".endswith(f".{domain}") for domain in domains)


def is_public(address: str) -> bool:
    """Whether an IP address, and any IPv4 address that it stands for, is on the open internet."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        if inner := ip.ipv4_mapped or ip.sixtofour or (IPv4Address(ip.packed[-4:]) if ip in NAT64 else None):
            return is_public(str(inner))
        return ip in UNICAST and ip.is_global
    return ip.is_global and not ip.is_multicast


def is_local(host: str) -> bool:
    """Whether a host is plainly on this machine or its network, without looking it up."""
    try:
        return not is_public(host)
    except ValueError:
        return host == "localhost"


def parsed(address: str) -> tuple[Url, Place]:
    try:
        url = parse_url(address)
    except ValueError:
        raise UnusableError("not a valid address") from None
    if url.scheme not in PORTS or not url.host or not url.host.isprintable():
        raise UnusableError("not an http(s) address")
    if url.auth:
        raise UnusableError("an address with a password")
    return url, Place(url.host.strip("[]").rstrip("."), url.port or PORTS[url.scheme])


def named_places(option: str, given: str) -> set[Place]:
    """What the user means by an address, `host:port`, or a bare host (its two standard ports)."""
    try:
        return {parsed(given if "://" in given else f"{scheme}://{given}")[1] for scheme in PORTS}
    except UnusableError as error:
        raise InputError(f"{option} was given {error}. Write it as in http://localhost:8080.") from None
