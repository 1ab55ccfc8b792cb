"""Each limit of docs/inputs.md at its real size, in a process whose memory and processor time are capped."""

import gzip
import io
import os
import struct
import subprocess
import sys
import tarfile
import zipfile
import zlib

import numpy as np
import openpyxl
import pytest
from made_up import write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps the size of a process's data")
MIB, GIB = 1 << 20, 1 << 30

CAPPED = """
import resource, sys
from importlib import import_module
from pathlib import Path
from pictolex.core.errors import InputError
from pictolex.encoders import base
from pictolex.encoders import decode
for name in ("dictionaries", "arrays", "parallel", "images", "files", "vectors"):
    if f"{name}." in sys.argv[1]:
        globals()[name] = import_module(f"pictolex.formats.{name}")
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[2]),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
try:
    print(eval(sys.argv[1]))
except (InputError, OSError, decode.UnreadablePictureError) as error:
    print(error)
"""


def capped(expression, memory=GIB):
    """What the expression gives, or the message with which it is refused."""
    few_threads = dict.fromkeys(("OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS", "MALLOC_ARENA_MAX"), "1")
    command = [sys.executable, "-c", CAPPED, expression, str(int(memory))]
    run = subprocess.run(command, capture_output=True, text=True, env=os.environ | few_threads)
    assert run.returncode == 0, run.stderr
    return run.stdout


def repeated(piece, size, start=b""):
    """A gzip file that unpacks to about `size` bytes. Its members are all the same, so it is quick to make."""
    return gzip.compress(start) + gzip.compress(piece * (MIB // len(piece))) * (size // MIB)


def black_png(width, height):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0))
    pixels = zlib.compress(bytes(height * (1 + -(-width // 8))), 1)
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ((12_000, 10_000), "(224, 224, 3)"),
        ((12_000, 10_001), "limit of 120,000,000 pixels"),
        ((20_000, 20_000), "limit of 120,000,000 pixels"),
        ((100_000_000, 1), "limit of 65,535 pixels a side"),
    ],
)
def test_pixels(size, expected):
    write("p", black_png(*size))
    assert expected in capped("base.resized(decode.decode(Path('p').read_bytes(), 224), 224, 224).shape", 1.5 * GIB)


def test_a_picture_file():
    os.truncate(write("p", ""), 512 * MIB + 1)
    assert "over the limit" in capped("images.read_image(Path('p'))", GIB / 2)


@pytest.mark.parametrize("reader", ["vectors.read_vectors('t')", "list(parallel.read_translations('t').segments)"])
def test_line_length(reader):
    write("t", repeated(b"x", 8 * GIB, b"1 2\nword 1.0 "))
    assert "a line is over the limit of 67,108,864" in capped(reader)


@pytest.mark.parametrize(("name", "start"), [("t.po", b'msgid "'), ("t.usfm", b"\\id MRK \\c 1 \\v 1 ")])
def test_a_catalogue_or_bible_that_unpacks_to_too_much(name, start):
    write(name, repeated(b"x", 8 * GIB, start))
    assert "the limit for its format" in capped(f"list(parallel.read_segments([{name!r}] * 2))")


def test_a_corpus_on_one_line_is_cut_instead():
    write("t", repeated(b"word ", 200 * MIB))
    assert int(capped("max(map(len, files.read_lines('t', 'utf-8', cut_long=True)))", GIB / 2)) <= 2 * MIB


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("word" + " 1" * 20_000, "(1, 20000)"),
        ("word" + " 1" * 20_001, "1 to 20,000 numbers"),
        ("1 99999999999\nword 1", "1 to 20,000 numbers"),
        ("99999999999 2\nword 1 2", "(1, 2)"),
    ],
    ids=["at the limit", "over it", "claimed", "a false count"],
)
def test_dimensions(content, expected):
    write("v", content)
    assert expected in capped("vectors.read_vectors('v').matrix.shape")


@pytest.mark.parametrize(
    ("piece", "size", "expected"),
    [(b"x", 8 * GIB, "the limit for its format"), (b"\n", 100 * MIB, "20,000,000 lines"), (b"\t", 200 * MIB, "cells")],
)
def test_a_table_that_unpacks_to_too_much(piece, size, expected):
    write("t", repeated(piece, size))
    assert expected in capped("dictionaries.read_dictionary('t')", 1.5 * GIB)


def test_a_word_archive_that_unpacks_to_too_much():
    member = tarfile.TarInfo("0/1.jpg")
    member.size = 4 * GIB
    write("mmid/0.tar.gz", repeated(b"\0", member.size, member.tobuf()))
    assert "over the limit of 1,073,741,824 bytes" in capped("images.list_images('mmid')")


def test_zip_archives_that_unpack_to_too_much():
    with (
        zipfile.ZipFile("a.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("dog.npy", "w") as file,
    ):
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (1025, 2**18)})
        file.writelines([bytes(MIB)] * 1025)
    os.link("a.npz", "a.xlsx")
    assert "over the limit of 100 times its size" in capped("arrays.read_features('a.npz')")
    assert "unpacks to over" in capped("dictionaries.read_dictionary('a.xlsx')")


def test_arrays_that_claim_to_be_huge():
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": (10**9, 384)})
    write("a.npy", header.getvalue()), write("a.txt", "dog")
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.write("a.npy")
    assert all("is damaged" in capped(f"arrays.read_features('a.{kind}')") for kind in ("npy", "npz"))


def test_a_spreadsheet_with_a_row_far_down():
    book = openpyxl.Workbook()
    book.active["A777"] = 1
    book.save("sound.xlsx")
    with zipfile.ZipFile("sound.xlsx") as sound, zipfile.ZipFile("far.xlsx", "w") as far:
        for name in sound.namelist():
            far.writestr(name, sound.read(name).replace(b'<row r="777"', b'<row r="7777777777"'))
    assert "limit of 1,048,576 rows" in capped("dictionaries.read_dictionary('far.xlsx')")


@pytest.mark.parametrize(
    ("entities", "segment"),
    [
        ("".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10 if n else "word"}">' for n in range(11)), "&e10;"),
        ("", "<hi>" * 50_000 + "</hi>" * 50_000),
    ],
    ids=["entities", "nesting"],
)
def test_xml_that_expands(entities, segment):
    write("t.tmx", f"<!DOCTYPE tmx [{entities}]><tmx><body><tu><tuv><seg>{segment}</seg></tuv></tu></body></tmx>")
    assert "Export it again" in capped("list(parallel.read_translations('t.tmx').segments)")
