"""Where farmers' phones find the clinic."""

import io
import socket
from ipaddress import IPv4Address

import psutil
import qrcode


def local_hosts() -> list[str]:
    """This computer's addresses, the likeliest to be its Wi-Fi first."""
    up = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    found = {
        IPv4Address(entry.address)
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if name in up and entry.family == socket.AF_INET
    }
    # Home routers hand out 192.168; containers and virtual machines take 172.16 to 172.31.
    ranked = sorted(found, key=lambda ip: (ip.packed[0] != 192, ip.packed[0] == 172, ip))
    return [str(ip) for ip in ranked if not (ip.is_loopback or ip.is_link_local)]


def qr_text(address: str) -> str:
    """To be shown black on white."""
    code, text = qrcode.QRCode(border=2), io.StringIO()
    code.add_data(address)
    code.print_ascii(text)
    return text.getvalue().rstrip("\n")


def qr_png(address: str) -> bytes:
    file = io.BytesIO()
    qrcode.make(address, box_size=20).save(file)
    return file.getvalue()
