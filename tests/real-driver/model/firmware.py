"""Writes each shell's package. Without it, the management driver leaves a card not ready."""

import struct
from pathlib import Path

from .shells import CALIBRATION, GATE, ICAP, MAILBOXES, SHELLS, SUBSYSTEM, Platform, Shell

Tree = dict[str, "Tree | str | bytes"]

BUILD_METADATA = 14
PARTITION_METADATA = 20
# This is the size of an xclbin's header with one entry in its table of sections.
HEADER_SIZE = 496


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def device_tree(root: Tree) -> bytes:
    """Returns a tree in the flattened form that PARTITION_METADATA has."""
    begin_node, end_node, begin_property, end = 1, 2, 3, 9
    names = bytearray()

    def node(name: str, tree: Tree) -> bytes:
        properties = children = b""
        for key, value in tree.items():
            if isinstance(value, dict):
                children += node(key, value)
            else:
                data = value.encode() + b"\0" if isinstance(value, str) else value
                properties += struct.pack(">III", begin_property, len(data), len(names))
                properties += padded(data)
                names.extend(key.encode() + b"\0")
        start = struct.pack(">I", begin_node) + padded(name.encode() + b"\0")
        return start + properties + children + struct.pack(">I", end_node)

    body = node("", root) + struct.pack(">I", end)
    names_at = 56 + len(body)
    size = names_at + len(names)
    head = struct.pack(">10I", 0xD00DFEED, size, 56, names_at, 40, 17, 16, 0, len(names), len(body))
    return head + bytes(16) + body + names


def endpoint(function: int, offset: int, kind: str) -> Tree:
    return {
        "reg": struct.pack(">QQ", offset, 0x1000),
        "pcie_physical_function": struct.pack(">I", function),
        "compatible": f"xilinx.com,reg_abs-{kind}-1.0\0{kind}",
    }


def partition_metadata(shell: Shell) -> bytes:
    endpoints: Tree = {
        "ep_mailbox_mgmt_00": endpoint(0, MAILBOXES[0], "mailbox"),
        "ep_mailbox_user_00": endpoint(1, MAILBOXES[1], "mailbox"),
        "ep_fpga_configuration_00": endpoint(0, ICAP, "axi_hwicap"),
        "ep_xdma_00": endpoint(1, 0, "xdma"),
    }
    if shell.platform == Platform.BASE_PARTITION:
        endpoints["ep_pr_isolate_plp_00"] = endpoint(0, GATE, "axi_gpio")
    else:
        endpoints["ep_pr_isolate_ulp_00"] = endpoint(0, GATE, "axi_gpio")
        endpoints["ep_ddr_mem_calib_00"] = endpoint(0, CALIBRATION, "axi_gpio")
    interfaces: Tree = {"@0": {"interface_uuid": shell.interface}}
    return device_tree(
        {"logic_uuid": shell.logic, "interfaces": interfaces, "addressable_endpoints": endpoints}
    )


def package(shell: Shell, kind: int, section: bytes) -> bytes:
    """Returns an xclbin container with one section."""
    unsigned = b"xclbin2\0" + b"\xff" * 288 + bytes(8)
    length = HEADER_SIZE + len(section)
    header = struct.pack("<QQQHBBI16x", length, 0, shell.timestamp, 0, 2, 1, 0)
    header += struct.pack("<64s32xI4x", shell.name.encode(), 1)
    return unsigned + header + struct.pack("<I20xQQ", kind, HEADER_SIZE, len(section)) + section


def write(folder: Path) -> None:
    for shell in SHELLS.values():
        if not shell.name:
            continue
        if shell.logic:
            name = f"{shell.logic}/partition.xsabin"
            content = package(shell, PARTITION_METADATA, partition_metadata(shell))
        else:
            name = f"10ee-{shell.device:04x}-{SUBSYSTEM:04x}-{shell.timestamp:016x}.dsabin"
            content = package(shell, BUILD_METADATA, b"{}")
        path = folder / "xilinx" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
