"""The symbols that a 64-bit ELF or Mach-O object file needs from elsewhere."""

import struct


def undefined_symbols(code):
    return set(_in_elf(code) if code.startswith(b"\x7fELF") else _in_mach_o(code))


def _name(code, start):
    return code[start : code.index(0, start)].decode()


def _in_elf(code):
    table, count = struct.unpack_from("<40xQ12xH", code)
    sections = [struct.unpack_from("<4xI16xQQI", code, table + 64 * index) for index in range(count)]
    ((start, size, names),) = (rest for kind, *rest in sections if kind == 2)  # SHT_SYMTAB
    for name, section in struct.iter_unpack("<I2xH16x", code[start : start + size]):
        if name and not section:
            yield _name(code, sections[names][1] + name)


def _in_mach_o(code):
    assert code.startswith(b"\xcf\xfa\xed\xfe")
    command = 32
    while (header := struct.unpack_from("<II", code, command))[0] != 2:  # LC_SYMTAB
        command += header[1]
    start, count, names = struct.unpack_from("<8xIII", code, command)
    for name, kind in struct.iter_unpack("<IB11x", code[start : start + 16 * count]):
        if not kind & 0x0E:  # N_UNDF
            yield _name(code, names + name)
