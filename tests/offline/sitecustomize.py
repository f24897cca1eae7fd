"""Stops every connection and name lookup that would leave this machine, in the tests and in the programs they start.

An attempt raises before anything is sent. It is also written to a file, so a test fails even if the error is caught.
"""

import ipaddress
import os
import sys
from pathlib import Path

LOOKUPS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"}
SENDS = {"socket.connect", "socket.sendto", "socket.sendmsg"}


def is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in (None, "localhost")


def refuse_outside(event, arguments):
    if event in LOOKUPS:
        host = arguments[0]
    elif event in SENDS and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if not is_loopback(host):
        with Path(os.environ["LEVAN_TEST_ESCAPES"]).open("a") as file:
            print(event, host, file=file)
        raise RuntimeError(f"tests may reach only loopback, got {event} for {host}")


sys.addaudithook(refuse_outside)
