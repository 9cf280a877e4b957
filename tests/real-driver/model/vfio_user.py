"""The vfio-user protocol, through which QEMU reaches a PCI function in another process."""

import json
import mmap
import os
import select
import socket
import struct
from enum import IntEnum
from pathlib import Path

from .function import Function

HEADER = struct.Struct("<HHIII")
IS_REPLY = 0x1
WANTS_NO_REPLY = 0x10
MSI_X = 2


class Command(IntEnum):
    VERSION = 1
    MAP_MEMORY = 2
    UNMAP_MEMORY = 3
    DEVICE_INFO = 4
    REGION_INFO = 5
    INTERRUPT_INFO = 7
    SET_INTERRUPTS = 8
    READ = 9
    WRITE = 10


def answer(function: Function, command: int, body: bytes, fds: list[int]) -> bytes:
    match command:
        case Command.VERSION:
            limits = {"capabilities": {"max_msg_fds": 16, "max_data_xfer_size": 1 << 20}}
            return body[:4] + json.dumps(limits).encode() + b"\0"
        case Command.MAP_MEMORY if fds:
            offset, address, size = struct.unpack_from("<QQQ", body, 8)
            function.dma.guest[address] = mmap.mmap(fds[0], size, offset=offset)
            os.close(fds[0])
        case Command.UNMAP_MEMORY:
            function.dma.guest.pop(struct.unpack_from("<Q", body, 8)[0], None)
            return body
        case Command.DEVICE_INFO:
            # It is a PCI device that can be reset, with nine regions and five kinds of interrupt.
            return struct.pack("<IIII", 16, 3, 9, 5)
        case Command.REGION_INFO:
            (region,) = struct.unpack_from("<I", body, 8)
            size = function.region_size(region)
            return struct.pack("<IIIIQQ", 32, 3 if size else 0, region, 0, size, 0)
        case Command.INTERRUPT_INFO:
            (kind,) = struct.unpack_from("<I", body, 8)
            return struct.pack("<IIII", 16, 1, kind, function.vectors if kind == MSI_X else 0)
        case Command.SET_INTERRUPTS:
            (first,) = struct.unpack_from("<I", body, 12)
            for vector, fd in enumerate(fds, first):
                if vector in function.dma.interrupts:
                    os.close(function.dma.interrupts[vector])
                function.dma.interrupts[vector] = fd
        case Command.READ:
            offset, region, count = struct.unpack_from("<QII", body)
            return body[:16] + function.read(region, offset, count)
        case Command.WRITE:
            offset, region, _ = struct.unpack_from("<QII", body)
            function.write(region, offset, body[16:])
            return body[:16]
    return b""


def serve_request(function: Function, connection: socket.socket) -> bool:
    """Returns false once QEMU has hung up."""
    head, fds, _, _ = socket.recv_fds(connection, HEADER.size, 32, socket.MSG_WAITALL)
    if not head:
        return False
    tag, command, size, flags, _ = HEADER.unpack(head)
    body = connection.recv(size - HEADER.size, socket.MSG_WAITALL) if size > HEADER.size else b""
    reply = answer(function, command, body, fds)
    if not flags & WANTS_NO_REPLY:
        connection.sendall(HEADER.pack(tag, command, HEADER.size + len(reply), IS_REPLY, 0) + reply)
    return True


def serve(functions: dict[Path, Function]) -> None:
    """Serves each function at its socket until QEMU hangs up. Prints a line once all listen."""
    listeners = {}
    for path, function in functions.items():
        listeners[socket.create_server(str(path), family=socket.AF_UNIX)] = function
    print("listening", flush=True)
    connections: dict[socket.socket, Function] = {}
    while True:
        for ready in select.select([*listeners, *connections], [], [])[0]:
            if ready in listeners:
                connections[ready.accept()[0]] = listeners[ready]
            elif not serve_request(connections[ready], ready):
                return
